name: dbt_quack
config-version: 2
