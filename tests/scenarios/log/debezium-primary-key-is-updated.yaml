dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{envelope: debezium}]

tests:
  - given:
      - {op: c, after: {id: 1, tier: A}, source: {ts_ms: 1000, sequence: '["1","10"]'}}
      - {op: d, before: {id: 1}, source: {ts_ms: 2000, sequence: '["11","20"]'}}
      - {$key: {id: 1}}
      - {op: c, after: {id: 2, tier: A}, source: {ts_ms: 2000, sequence: '["11","20"]'}}
    expect:
      - {id: 1, tier: A, valid_to: "1970-01-01T00:00:02Z"}
      - {id: 2, tier: A, valid_from: "1970-01-01T00:00:02Z", valid_to: null}
