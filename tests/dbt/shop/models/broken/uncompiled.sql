select {{ 1 / 0 if execute }} from {{ ref('orders') }}
