dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      phone: {type: string, change: overwrite}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: A, phone: old, at: 2024-01-10}
      - {id: 1, tier: A, phone: new, at: 2024-01-30}
      - {id: 1, tier: B, phone: old, at: 2024-01-20}
    expect:
      - {version: 1, tier: A, phone: old}
      - {version: 2, tier: B, phone: old}
      - {version: 3, tier: A, phone: new}
