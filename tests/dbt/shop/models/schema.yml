version: 2
groups:
  - {name: finance, owner: {email: finance@example.com}}
sources:
  - name: raw
    tables:
      - name: events
        description: What the site sends.
        loaded_at_field: loaded
        freshness: {warn_after: {count: 1, period: day}}
        columns:
          - name: EMAIL
            description: Who it was.
            meta: {pii: true}
          - name: id
            tests:
              - relationships: {to: ref('orders'), field: id}
      - name: stale
        identifier: events
        loaded_at_field: loaded
        freshness: {error_after: {count: 2, period: hour}}
seeds:
  - name: orders
    config: {event_time: placed}
models:
  - name: totals
    description: Spend by person.
    config: {group: finance, tags: [nightly], meta: {tier: {level: 1}, api_key: not-for-events}}
    columns:
      - name: person
        tests: [unique]
      - {name: gone, description: The model no longer has it.}
  - name: contracted
    config: {contract: {enforced: true}}
    versions: [{v: 2}]
    columns: [{name: id, data_type: integer}, {name: amount, data_type: integer}]
  - name: passing
    columns:
      - {name: person, tests: [not_null]}
  - name: replaced
    columns:
      - name: amount
        tests:
          - accepted_values:
              name: warns
              values: [10, 20, 30, 40, 50, 60, 70]
              quote: false
              config: {severity: warn, store_failures: true}
          - accepted_values:
              name: tolerates
              values: [10]
              quote: false
              config: {warn_if: ">99", error_if: ">99"}
unit_tests:
  - name: drops_negatives
    model: nothing
    given:
      - {input: ref('staged'), rows: [{order_id: 1, amount: -1}]}
    expect: {rows: [{order_id: 1}]}
exposures:
  - name: spend
    label: Spend board
    type: dashboard
    url: https://bi.example.com/spend
    owner: {email: ann@example.com}
    depends_on: [ref('totals'), ref('passing')]
