dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{envelope: debezium}]

tests:
  - given:
      - {op: c, after: {id: 1, tier: A}, source: {ts_ms: 1000, sequence: '["1","10"]'}}
      - {op: u, after: {id: 1, tier: B}, source: {ts_ms: 1000, sequence: '["1","11"]'}}
    expect:
      - {version: 1, tier: A, valid_from: "1970-01-01T00:00:01Z"}
      - {version: 2, tier: B, valid_from: "1970-01-01T00:00:01.000001Z"}
