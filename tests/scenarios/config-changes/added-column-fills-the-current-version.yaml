dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}

tests:
  - given: [{id: 1, tier: A}, {id: 1, tier: B}]
    then:
      - config: {key: [id], columns: {id: long, city: string, tier: string}}
        given: [{id: 1, tier: B, city: Oslo}]
        events: [{event: overwrite, version: 2, tier: B, city: Oslo}]
      - given: [{id: 1, tier: B, city: Rome}]
        expect: [{tier: A, city: null}, {tier: B, city: Oslo}, {tier: B, city: Rome}]
