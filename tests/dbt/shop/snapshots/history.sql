{% snapshot history %}
{{ config(target_schema='snapshots', unique_key='id', strategy='timestamp', updated_at='placed') }}
select id, amount, placed from {{ ref('orders') }}
{% endsnapshot %}
