dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]
    versions: {open_end: 9999-12-31}

tests:
  - given:
      - {id: 1, tier: A, at: 2024-01-10}
      - {id: 1, tier: B, at: 2024-01-20}
    events:
      - {event: insert, tier: A, valid_to: "9999-12-31T00:00:00Z"}
      - {event: expire, tier: A, valid_to: 2024-01-20, is_current: false}
      - {event: insert, tier: B, valid_to: "9999-12-31T00:00:00Z"}
