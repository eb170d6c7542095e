dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: A, at: 2024-01-10}
      - {id: 1, tier: B, at: 2024-01-20}
      - {id: 1, tier: C, at: 2024-01-30}
    expect:
      - {version: 1, tier: A, is_current: false}
      - {version: 2, tier: B, is_current: false}
      - {version: 3, tier: C, is_current: true}
