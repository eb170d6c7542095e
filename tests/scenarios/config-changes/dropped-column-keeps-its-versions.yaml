dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string, city: string}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: A, city: Oslo, at: 2024-01-10}
      - {id: 1, tier: A, city: Rome, at: 2024-01-20}
    then:
      - config: {key: [id], columns: {id: long, tier: string}, sources: [{time_column: at}]}
        given:
          - {id: 1, tier: A, city: Bern, at: 2024-01-30}
          - {id: 1, tier: A, at: 2024-01-15}
        events: []
        expect: [{version: 1, valid_to: 2024-01-20}, {version: 2, valid_to: null}]
