dimensions:
  customer:
    key: [id]
    columns: {id: long, born: {type: int, change: fixed}}
    sources: [{time_column: at}]

tests:
  - name: an absent field is no value
    given: [{id: 1, at: 2024-01-10}, {id: 1, born: 1990, at: 2024-01-20}]
    expect: [{born: 1990, valid_from: 2024-01-10}]
  - name: null is one
    given: [{id: 1, born: null, at: 2024-01-10}, {id: 1, born: 1990, at: 2024-01-20}]
    dead_letters: [fixed_changed]
    expect: [{born: null}]
  - name: the first is the earliest, even if it arrives last
    given: [{id: 1, born: 1991, at: 2024-01-20}, {id: 1, born: 1990, at: 2024-01-10}]
    dead_letters: [the earliest stays]
    expect: [{born: 1990, valid_from: 2024-01-10}]
