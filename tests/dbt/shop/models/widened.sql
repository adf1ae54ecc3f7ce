{{ config(materialized='incremental', on_schema_change='append_new_columns') }}
select {{ 'person, id' if is_incremental() else 'id, amount' }} from {{ ref('orders') }}
