dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{envelope: debezium}]

tests:
  - given:
      - &a {op: c, after: {id: 1, tier: A}, source: {ts_ms: 1000, sequence: '["1","10"]'}}
      - &b {op: u, after: {id: 1, tier: B}, source: {ts_ms: 2000, sequence: '["11","20"]'}}
    then:
      - given: [*a, *b]
        events: []
      - name: a later commit at an earlier position is no replay
        given:
          - {op: u, after: {id: 1, tier: C}, source: {ts_ms: 3000, sequence: '["1","2"]'}}
        events:
          - {event: expire, tier: B}
          - {event: insert, tier: C}
