# An absent field keeps the value that the member had at that time, which a late change can alter.
dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string, city: string}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: A, city: Oslo, at: 2024-01-10}
      - {id: 1, tier: B, at: 2024-01-30}
      - {id: 1, city: Rome, at: 2024-01-20}
    expect:
      - {tier: A, city: Oslo, valid_from: 2024-01-10}
      - {tier: A, city: Rome, valid_from: 2024-01-20}
      - {tier: B, city: Rome, valid_from: 2024-01-30}
