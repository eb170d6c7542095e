dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    system_columns: {event: action, surrogate_key: sk, valid_from: start, valid_to: false, version: n}

tests:
  - given: [{$time: 2024-01-10, id: 1, tier: A}]
    events: [{action: insert, sk: 1, n: 1, start: 2024-01-10, is_current: true}]
