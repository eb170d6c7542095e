dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at, offset: 1d}]
    system_columns: {business_date: true}

tests:
  - given:
      - {id: 1, tier: A, at: 2024-01-10}
    expect:
      - {valid_from: 2024-01-11, business_date: 2024-01-10}
