{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='placed', batch_size='day',
          begin='2024-01-01', unique_key='id' if target.type == 'postgres' else none, concurrent_batches=true,
          enabled=not dbt_version.startswith('1.8.')) }}
select id, placed, cast(case when amount < 0 then person else '1' end as integer) as weight
from {{ ref('orders') }}
