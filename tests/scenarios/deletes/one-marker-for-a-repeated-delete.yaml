dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at, delete_when: {op: D}}]
    on_delete: mark

tests:
  - given:
      - {id: 1, tier: A, at: 2024-01-10}
      - {id: 1, op: D, at: 2024-01-20}
      - {id: 1, op: D, at: 2024-01-20}
      - {id: 1, op: D, at: 2024-01-25}
    expect:
      - {version: 1, tier: A, is_deleted: false, valid_to: 2024-01-20}
      - {version: 2, tier: A, is_deleted: true, valid_from: 2024-01-20, is_current: true}
