name: shop
profile: shop
models:
  shop:
    +materialized: table
    frame:
      +enabled: "{{ target.type == 'duckdb' }}"
vars:
  lineage_emitters: {enabled: true}
  region: eu
on-run-start:
  - create schema if not exists raw
  - "{{ load_events() }}"
on-run-end:
  - "{% if false %} select 1 {% endif %}"
