{{ config(post_hook="insert into raw.audit (id) select id from {{ this }}") }}
select ID from {{ ref('orders') }}
