dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      name: {type: string, change: overwrite_all}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: A, name: Ann, at: 2024-01-10}
      - {id: 1, tier: B, name: Ann, at: 2024-01-20}
    then:
      - given:
          - {id: 1, tier: B, name: Anne, at: 2024-01-30}
        events:
          - {event: overwrite, version: 1, name: Anne}
          - {event: overwrite, version: 2, name: Anne}
      - name: a late value does not win
        given:
          - {id: 1, tier: B, name: An, at: 2024-01-25}
        events: []
