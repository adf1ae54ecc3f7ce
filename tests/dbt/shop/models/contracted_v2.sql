select amount, id from {{ ref('orders') }}
