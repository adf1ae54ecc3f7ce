{{ config(materialized='materialized_view', enabled=target.type == 'postgres') }}
select amount as worth from {{ ref('replaced') }}
