dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: {type: string, change: overwrite}
      last_tier: {previous_of: tier}

tests:
  - given:
      - {id: 1, tier: A}
      - {id: 1, tier: B}
      - {id: 1, tier: B}
      - {id: 1, tier: C}
    events:
      - {event: insert, tier: A, last_tier: null}
      - {event: overwrite, tier: B, last_tier: A}
      - {event: overwrite, tier: C, last_tier: B}
