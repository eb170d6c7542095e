dimensions:
  customer:
    key: [id]
    columns: {id: long, extra: json}

tests:
  - given:
      - {id: 1, extra: {a: 1, b: [1, 2]}}
      - {id: 1, extra: {b: [1.0, 2], a: 1}}
      - {id: 1, extra: '{ "b": [1, 2], "a": 1 }'}
      - {id: 1, extra: {a: 1, b: [2, 1]}}
    expect: [{extra: {a: 1, b: [1, 2]}}, {extra: {a: 1, b: [2, 1]}}]
