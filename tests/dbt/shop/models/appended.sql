{{ config(materialized='incremental') }}
select id, amount from {{ ref('orders') }}
{% if is_incremental() %} where id > (select max(id) - 2 from {{ this }}) {% endif %}
