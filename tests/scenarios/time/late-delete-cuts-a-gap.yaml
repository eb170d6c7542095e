dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at, delete_when: {op: D}}]

tests:
  - given:
      - {id: 1, tier: A, at: 2024-01-10}
      - {id: 1, tier: A, at: 2024-01-30}
      - {id: 1, op: D, at: 2024-01-20}
    expect:
      - {tier: A, valid_from: 2024-01-10, valid_to: 2024-01-20}
      - {tier: A, valid_from: 2024-01-30, valid_to: null}
