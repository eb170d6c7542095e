dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{delete_when: {op: D}}]
    on_delete: ignore

tests:
  - given: [{id: 1, tier: A}, {id: 1, tier: B, op: D}]
    expect: [{tier: A, is_current: true}]
