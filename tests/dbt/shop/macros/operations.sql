{% macro load_events() %}
  create table if not exists raw.audit (id integer, note text);
  drop table if exists raw.events;
  create table raw.events as select 1 as id, 'a@example.com' as email, timestamp '2020-01-01' as loaded
{% endmacro %}

{% macro archive(commits, fails=false) %}
  {% do run_query("create table raw.archive as select id, amount from " ~ ref('orders')) if commits %}
  {% call statement(auto_begin=true) %} insert into raw.audit (id) select id from {{ ref('orders') }} {% endcall %}
  {% do adapter.commit() if commits %}
  {% do run_query("select nope") if fails %}
{% endmacro %}

{% macro clean() %}
  {% do run_query("drop table raw.attic") %}
{% endmacro %}

{% macro send(statements) %}
  {% for each in statements %} {% do run_query(each) %} {% endfor %}
{% endmacro %}

{% materialization doubled, default %}
  {% call statement('main') %}
    drop table if exists {{ this }};
    create table {{ this }} as select id * 2 as twice from ({{ sql }}) given
  {% endcall %}
  {% do adapter.commit() %}
  {{ return({'relations': [this.incorporate(type='table')]}) }}
{% endmaterialization %}
