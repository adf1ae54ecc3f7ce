{% do adapter.get_columns_in_relation(source('raw', 'events')) %}
{% do run_query('select max(id) from ' ~ ref('orders')) %}
select id, md5(email) as "Email Hash" from {{ source('raw', 'events') }}
