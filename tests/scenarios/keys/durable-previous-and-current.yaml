dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    system_columns: {durable_key: true, previous_surrogate_key: true, current_surrogate_key: true}

tests:
  - given: [{id: 7, tier: A}, {id: 8, tier: A}, {id: 7, tier: B}]
    expect:
      - {surrogate_key: 1, durable_key: 1, previous_surrogate_key: null, current_surrogate_key: 3}
      - {surrogate_key: 2, durable_key: 2, previous_surrogate_key: null, current_surrogate_key: 2}
      - {surrogate_key: 3, durable_key: 1, previous_surrogate_key: 1, current_surrogate_key: 3}
