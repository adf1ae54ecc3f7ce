{{ config(
    pre_hook="insert into raw.audit select id, person from {{ ref('orders') }} where id < 3",
    post_hook="delete from {{ this }} where order_id = 1") }}
select order_id from {{ ref('staged') }}
