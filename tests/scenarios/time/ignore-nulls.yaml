dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      city: string
      note: {type: string, ignore_nulls: false}
    sources: [{time_column: at, ignore_nulls: true}]

tests:
  - given:
      - {id: 1, tier: B, city: null, note: null, at: 2024-01-20}
      - {id: 1, tier: A, city: Oslo, note: new, at: 2024-01-10}
    expect:
      - {tier: A, city: Oslo, note: new}
      - {tier: B, city: Oslo, note: null}
