dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at, delete_when: {op: D}}]

tests:
  - given:
      - {id: 1, tier: A, at: 2024-01-10}
      - {id: 1, op: D, at: 2024-01-20}
      - {id: 1, tier: A, at: 2024-01-30}
    events:
      - {event: insert, version: 1, valid_from: 2024-01-10}
      - {event: expire, version: 1, valid_to: 2024-01-20}
      - {event: insert, version: 2, valid_from: 2024-01-30}
