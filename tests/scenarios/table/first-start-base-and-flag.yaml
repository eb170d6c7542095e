dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]
    versions: {first_start: 1900-01-01, base: 0, current_flag: [Y, N]}

tests:
  - given:
      - {id: 1, tier: B, at: 2024-01-20}
      - {id: 1, tier: A, at: 2024-01-10}
    expect:
      - {version: 0, tier: A, valid_from: 1900-01-01, is_current: N}
      - {version: 1, tier: B, valid_from: 2024-01-20, is_current: Y}
