{{ config(tags='broken') }}
select * from {{ ref('appended') }} where amount > 80
