dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      note: {type: string, change: untracked}

tests:
  - given:
      - {id: 1, tier: A, note: one}
      - {id: 1, tier: A, note: two}
      - {id: 1, tier: B, note: three}
    events:
      - {event: insert, note: one}
      - {event: expire, note: one}
      - {event: insert, note: three}
