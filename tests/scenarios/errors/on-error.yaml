dimensions:
  customer:
    key: [id]
    columns: {id: long, age: int}

tests:
  - name: dead_letter
    given: ["{not JSON", "[1]", {id: 1, age: 30}]
    dead_letters: [malformed, malformed]
    expect: [{age: 30}]
  - name: skip
    config: {key: [id], columns: {id: long, age: int}, on_error: skip}
    given: [{id: 1, age: old}, {id: 1, age: 30}]
    expect: [{age: 30}]
  - name: fail
    config: {key: [id], columns: {id: long, age: int}, on_error: fail}
    given: [{id: 1, age: old}, {id: 1, age: 30}]
    stops: "`on_error` is `fail`"
    expect: []
