{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id',
          enabled=target.type == 'postgres' or not dbt_version.startswith('1.8.')) }}
select id, amount from {{ ref('orders') }} {% if is_incremental() %} where id > 8 {% endif %}
