dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]

tests:
  - name: a repeat is no new arrival
    given:
      - {id: 1, tier: A, at: 2024-01-10}
      - {id: 1, tier: B, at: 2024-01-10}
      - {id: 1, tier: A, at: 2024-01-10}
    events:
      - {event: insert, surrogate_key: 1, tier: A}
      - {event: overwrite, surrogate_key: 1, tier: B}
