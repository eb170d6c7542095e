dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{envelope: debezium}]

tests:
  - given:
      - {op: r, after: {id: 1, tier: A}, source: {ts_ms: 1000, sequence: '[null,"10"]'}}
      - {op: u, after: {id: 1, tier: B}, source: {ts_ms: 2000, sequence: '["11","20"]'}}
    then:
      - given:
          - {op: r, after: {id: 1, tier: B}, source: {ts_ms: 9000, sequence: '[null,"90"]'}}
        events: []
