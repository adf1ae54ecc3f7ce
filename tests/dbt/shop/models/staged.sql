{{ config(materialized='view') }}
select id as order_id, person, amount from {{ ref('orders') }}
