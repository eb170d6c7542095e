dimensions:
  customer:
    key: [id]
    columns: {id: long, flag: boolean}

tests:
  - given: [{id: 1, flag: true}, {id: 1, flag: "Yes"}, {id: 1, flag: 1}, {id: 1, flag: "n"}, {id: 1, flag: 0}]
    expect: [{flag: true}, {flag: false}]
  - given: [{id: 1, flag: 2}, {id: 1, flag: maybe}]
    dead_letters: [wrong_type, wrong_type]
