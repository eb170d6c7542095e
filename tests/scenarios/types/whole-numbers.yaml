dimensions:
  customer:
    key: [id]
    columns: {id: long, small: int, big: long}

tests:
  - name: spellings of one number
    given: [{id: 1, big: 1}, {id: 1.0, big: 1.0}, {id: "1", big: "1"}, '{"id": 1e0, "big": 0.1e1}']
    events: [{id: 1, big: 1}]
  - name: every digit is kept
    given: [{id: 9007199254740993}, {id: 9007199254740992}]
    expect: [{id: 9007199254740993}, {id: 9007199254740992}]
  - name: nothing is lost
    given: [{id: 1, small: 1.5}, {id: 1, small: 2147483648}, {id: 1, big: "9223372036854775808"}, {id: 1, big: ""}]
    dead_letters:
      - "wrong_type: column `small`: a number cannot be read as int: it would lose decimal places"
      - out of range
      - out of range
      - not a plain number
