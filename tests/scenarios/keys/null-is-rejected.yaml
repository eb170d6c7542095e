dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}

tests:
  - given: [{id: 1, tier: A}, {id: null, tier: B}, {tier: C}, {id: 2, tier: D}]
    dead_letters: ["null_key: column `id`", "null_key: column `id`"]
    expect: [{id: 1}, {id: 2}]
