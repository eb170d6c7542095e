dimensions:
  customer:
    key: [a, b]
    columns: {a: string, b: string}

tests:
  - given: [{a: ab, b: c}, {a: a, b: bc}, {a: "a|b", b: c}, {a: a, b: "b|c"}]
    expect: [{a: ab, b: c}, {a: a, b: bc}, {a: "a|b", b: c}, {a: a, b: "b|c"}]
