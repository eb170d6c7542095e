dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}

tests:
  - given:
      - {$time: 2024-01-10, id: 1, tier: A}
      - {$time: 2024-01-20, $key: {id: 1}}
      - {$time: 2024-01-20, $key: 2}
    expect:
      - {id: 1, tier: A, valid_to: 2024-01-20}
