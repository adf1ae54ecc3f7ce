{{ config(materialized="table") }}

select payment_id, amount, amount / mean_amount as times_usual
from {{ source("lake", "payments") }} as paid
join {{ source("lake", "card_features") }} as cards on cards.card_id = paid.card_id
