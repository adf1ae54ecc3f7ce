{{ config(severity="warn") }}

-- About one payment in a hundred is large.
select count(*) as large
from {{ ref("payment_features") }}
where amount > 500
having count(*) > 250
