dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string, age: int}
    unknown_members: {0: Unknown, -1: Not applicable}

tests:
  - events:
      - {event: insert, surrogate_key: 0, id: null, tier: Unknown, age: null, is_current: true}
      - {event: insert, surrogate_key: -1, tier: Not applicable}
    then:
      - config: {key: [id], columns: {id: long, tier: string, age: int}, unknown_members: {0: None}}
        events:
          - {event: overwrite, surrogate_key: 0, tier: None}
          - {event: remove, surrogate_key: -1}
        expect: [{surrogate_key: 0, tier: None}]
