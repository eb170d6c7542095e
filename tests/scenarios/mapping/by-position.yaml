dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{matching: {by_position: true}}]

tests:
  - given: [{x: 1, y: A}, {tier: 2, id: B}]
    expect: [{id: 1, tier: A}, {id: 2, tier: B}]
