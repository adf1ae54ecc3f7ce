{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='id') }}
select id, amount from {{ ref('orders') }} {% if is_incremental() %} where id > 8 {% endif %}
