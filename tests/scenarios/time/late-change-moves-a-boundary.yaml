dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: A, at: 2024-01-10}
      - {id: 1, tier: B, at: 2024-01-30}
    then:
      - given:
          - {id: 1, tier: B, at: 2024-01-20}
        events:
          - {event: overwrite, surrogate_key: 1, tier: A, valid_from: 2024-01-10, valid_to: 2024-01-20}
          - {event: overwrite, surrogate_key: 2, tier: B, valid_from: 2024-01-20, valid_to: null}
