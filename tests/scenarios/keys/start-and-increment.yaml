dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    surrogate_keys: {start: 100, increment: 10}

tests:
  - given: [{id: 7, tier: A}, {id: 8, tier: A}, {id: 7, tier: B}]
    expect:
      - {surrogate_key: 100, id: 7}
      - {surrogate_key: 110, id: 8}
      - {surrogate_key: 120, id: 7}
