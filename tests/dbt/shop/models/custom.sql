{{ config(materialized='doubled') }}
select id from {{ ref('orders') }}
