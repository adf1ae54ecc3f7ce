sources:
  - name: lake
    tables:
      - name: payments
        config:
          meta:
            external_location: "read_parquet('../data/payments.parquet')"
      - name: card_features
        config:
          meta:
            external_location: "read_parquet('../data/card_features/*.parquet')"

models:
  - name: card_risk
    columns:
      - name: card_id
        data_tests: [unique]

exposures:
  - name: review_queue
    label: Review queue
    type: dashboard
    owner:
      name: risk-team
    depends_on:
      - ref("cards_to_review")
