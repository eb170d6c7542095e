dimensions:
  customer:
    key: [id]
    columns: {id: long, age: int}
    max_rejects: 2

tests:
  - given: [{age: 1}, {age: 1}, {id: 1}, {age: 1}, {age: 1}, {age: 1}]
    dead_letters: [null_key, null_key, null_key, null_key]
    stops: max_rejects
