dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}

tests:
  - given: [{id: 1, tier: A, TIER: B}]
    dead_letters: ["ambiguous_field: two fields match `tier`"]
    then:
      - config: {key: [id], columns: {id: long, tier: string}, sources: [{matching: {case_sensitive: true}}]}
        given: [{id: 1, tier: A, TIER: B}]
        expect: [{tier: A}]
