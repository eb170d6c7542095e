dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources:
      - {name: last, time_column: at, order: 9}
      - {name: first, time_column: at}

tests:
  - given:
      - {$source: last, id: 1, tier: A, at: 2024-01-10}
      - {$source: first, id: 1, tier: B, at: 2024-01-10}
    expect: [{tier: A}]
