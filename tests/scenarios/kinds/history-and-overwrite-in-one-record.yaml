dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      phone: {type: string, change: overwrite}

tests:
  - given:
      - {id: 1, tier: A, phone: one}
      - {id: 1, tier: B, phone: two}
      - {id: 1, tier: B, phone: three}
      - {id: 1, tier: B, phone: three}
    events:
      - {event: insert, version: 1, tier: A, phone: one}
      - {event: expire, version: 1, tier: A, phone: one}
      - {event: insert, version: 2, tier: B, phone: two}
      - {event: overwrite, version: 2, tier: B, phone: three}
