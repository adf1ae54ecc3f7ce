select order_id from {{ ref('staged') }} where amount < 0
