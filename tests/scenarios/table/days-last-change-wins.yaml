dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]
    versions: {type: date}

tests:
  - given:
      - {id: 1, tier: A, at: "2024-01-10T08:00:00Z"}
      - {id: 1, tier: C, at: "2024-01-20T18:00:00Z"}
      - {id: 1, tier: B, at: "2024-01-20T09:00:00Z"}
    expect:
      - {tier: A, valid_from: 2024-01-10, valid_to: 2024-01-20}
      - {tier: C, valid_from: 2024-01-20, valid_to: null}
