dimensions:
  customer:
    key: [id]
    columns: {id: long, age: int}
    sources: [{delete_when: {op: [D, X], confirmed: true}}]

tests:
  - given:
      - {id: 1, age: 30}
      - {id: 1, op: D, confirmed: false}
    expect: [{is_current: true}]
    then:
      - name: only the key of a delete needs to fit
        given: [{id: 1, age: unknown, op: X, confirmed: "yes"}]
        expect: [{age: 30, is_current: false}]
