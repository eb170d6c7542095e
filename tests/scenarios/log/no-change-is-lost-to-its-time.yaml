# A change that is not after the last boundary is placed a microsecond after it.
dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}

tests:
  - given:
      - {$time: 2024-01-20, id: 1, tier: A}
      - {$time: 2024-01-10, id: 1, tier: B}
    expect:
      - {tier: A, valid_from: 2024-01-20, valid_to: "2024-01-20T00:00:00.000001Z"}
      - {tier: B, valid_to: null}
