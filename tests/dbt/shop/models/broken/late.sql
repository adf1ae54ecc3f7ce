{{ config(post_hook=after_commit("select nope")) }}
select id from {{ ref('orders') }}
