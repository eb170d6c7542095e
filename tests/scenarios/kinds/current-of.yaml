dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      tier_now: {current_of: tier}

tests:
  - given:
      - {id: 1, tier: A}
      - {id: 1, tier: B}
      - {id: 1, tier: C}
    expect:
      - {tier: A, tier_now: C}
      - {tier: B, tier_now: C}
      - {tier: C, tier_now: C}
