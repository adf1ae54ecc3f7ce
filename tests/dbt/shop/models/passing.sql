{{ config(materialized='ephemeral') }}
select person, amount * 2 as doubled from {{ ref('staged') }}
