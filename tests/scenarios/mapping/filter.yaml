dimensions:
  customer:
    key: [id]
    columns: {id: long, age: int, tier: int}
    sources: [{filter: "age >= 18 && kind != 'test'", delete_when: {op: D}}]

tests:
  - name: it reads columns in their type, and other fields as they are
    given: [{id: 1, age: "18", kind: real}, {id: 2, age: 17, kind: real}, {id: 3, age: 30, kind: test}]
    expect: [{id: 1}]
  - name: null does not pass, and a row that does not pass need not fit
    given: [{id: 1, age: null, kind: real}, {id: 2, age: 5, tier: wrong}]
    expect: []
  - name: a delete always passes
    given: [{id: 1, age: 18, kind: real}, {id: 1, op: D}]
    expect: [{is_current: false}]
