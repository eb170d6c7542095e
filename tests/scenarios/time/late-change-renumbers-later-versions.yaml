dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: B, at: 2024-01-20}
      - {id: 1, tier: A, at: 2024-01-10}
    events:
      - {event: insert, surrogate_key: 1, version: 1, tier: B}
      - {event: insert, surrogate_key: 2, version: 1, tier: A, valid_to: 2024-01-20, is_current: false}
      - {event: overwrite, surrogate_key: 1, version: 2, tier: B}
