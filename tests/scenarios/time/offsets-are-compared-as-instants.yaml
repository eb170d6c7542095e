dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: A, at: "2024-01-10T10:00:00+02:00"}
      - {id: 1, tier: B, at: "2024-01-10T09:00:00Z"}
    expect:
      - {tier: A, valid_from: "2024-01-10T08:00:00Z", valid_to: "2024-01-10T09:00:00Z"}
      - {tier: B, valid_from: "2024-01-10T09:00:00Z", valid_to: null}
