dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      reported: {type: int, change: fixed}
      ignored: {type: int, change: fixed, on_change: ignore}
      rejected: {type: int, change: fixed, on_change: reject}
      fatal: {type: int, change: fixed, on_change: fail}

tests:
  - name: report
    given: [{id: 1, tier: A, reported: 1}, {id: 1, tier: B, reported: 2}]
    dead_letters: ["fixed_changed: column `reported`"]
    expect: [{tier: A, reported: 1}, {tier: B, reported: 1}]
  - name: ignore
    given: [{id: 1, tier: A, ignored: 1}, {id: 1, tier: B, ignored: 2}]
    expect: [{tier: A, ignored: 1}, {tier: B, ignored: 1}]
  - name: reject
    given: [{id: 1, tier: A, rejected: 1}, {id: 1, tier: B, rejected: 2}]
    dead_letters: [the record was not applied]
    expect: [{tier: A, rejected: 1}]
  - name: fail
    given: [{id: 1, tier: A, fatal: 1}, {id: 1, tier: B, fatal: 2}]
    stops: column `fatal`
    expect: [{tier: A, fatal: 1}]
