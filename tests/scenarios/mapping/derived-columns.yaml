dimensions:
  customer:
    key: [id]
    columns:
      id: long
      name: {type: string, expression: "first + ' ' + last"}
      initial: {type: string, expression: "name.charAt(0)"}

tests:
  - name: an expression reads fields, and the derived columns above it
    given: [{id: 1, first: Ann, last: Lee}]
    expect: [{name: Ann Lee, initial: A}]
    then:
      - name: a record with none of its fields leaves the column alone
        given: [{id: 1}]
        events: []
      - name: one with only some is rejected
        given: [{id: 1, first: Bo}]
        dead_letters: ["expression: column `name`"]
      - name: null gives null
        given: [{id: 1, first: null, last: Lee}]
        events: [{event: expire}, {event: insert, name: null, initial: null}]
