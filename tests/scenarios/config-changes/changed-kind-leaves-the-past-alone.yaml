dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      phone: {type: string, change: overwrite}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: A, phone: one, at: 2024-01-10}
      - {id: 1, tier: B, phone: one, at: 2024-01-12}
      - {id: 1, tier: B, phone: two, at: 2024-01-14}
    then:
      - config:
          key: [id]
          columns: {id: long, tier: {type: string, change: overwrite}, phone: string}
          sources: [{time_column: at}]
        given:
          - {id: 1, tier: B, phone: two, at: 2024-01-16}
          - {id: 1, tier: A, phone: one, at: 2024-01-11}
        events: []
      - given:
          - {id: 1, tier: C, phone: two, at: 2024-01-20}
          - {id: 1, tier: C, phone: three, at: 2024-01-22}
        expect: [{tier: A, phone: one}, {tier: C, phone: two}, {tier: C, phone: three}]
