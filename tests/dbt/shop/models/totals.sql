{{ config(alias='Person Totals', schema='marts') }}
with final as (
    select person, sum(doubled) as total, 'eur' as currency from {{ ref('passing') }} group by 1
)
select * from final
