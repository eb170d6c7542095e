dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string, notes: string}
    sources: [{envelope: debezium}]

tests:
  - given:
      - {op: c, after: {id: 1, tier: A, notes: long}, source: {ts_ms: 1000}}
      - {op: u, after: {id: 1, tier: B, notes: __debezium_unavailable_value}, source: {ts_ms: 2000}}
    expect:
      - {tier: A, notes: long}
      - {tier: B, notes: long}
