# The earlier of the two keeps its surrogate key. The tombstone comes first, so no reader sees two open versions.
dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: A, at: 2024-01-10}
      - {id: 1, tier: B, at: 2024-01-20}
    then:
      - given:
          - {id: 1, tier: A, at: 2024-01-20}
        events:
          - {event: remove, surrogate_key: 2}
          - {event: overwrite, surrogate_key: 1, valid_to: null, is_current: true}
      - name: the removed key is not used again
        given:
          - {id: 1, tier: C, at: 2024-01-30}
        expect:
          - {surrogate_key: 1, tier: A}
          - {surrogate_key: 3, tier: C}
