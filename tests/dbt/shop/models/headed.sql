{% call set_sql_header(config) %}
create temporary table held as select amount as id from {{ this.schema }}.orders;
{% endcall %}
select id from held -- after {{ ref('orders') }}
