{{ config(pre_hook="insert into raw.audit (id) select id from {{ ref('orders') }}") }}
select cast(person as integer) as number from {{ ref('staged') }}
