dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: null, at: 2024-01-10}
      - {id: 1, tier: "", at: 2024-01-20}
      - {id: 1, at: 2024-01-25}
      - {id: 1, tier: null, at: 2024-01-30}
    expect:
      - {tier: null, valid_from: 2024-01-10, valid_to: 2024-01-20}
      - {tier: "", valid_from: 2024-01-20, valid_to: 2024-01-30}
      - {tier: null, valid_from: 2024-01-30, valid_to: null}
