dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]
    retain: 10d

tests:
  - given:
      - {id: 1, tier: A, at: 2024-01-01}
      - {id: 1, tier: B, at: 2024-01-30}
      - {id: 1, tier: C, at: 2024-01-19}
      - {id: 1, tier: D, at: 2024-01-20}
    dead_letters: [too_late]
    expect:
      - {tier: A, valid_from: 2024-01-01, valid_to: 2024-01-20}
      - {tier: D, valid_from: 2024-01-20, valid_to: 2024-01-30}
      - {tier: B, valid_from: 2024-01-30, valid_to: null}
