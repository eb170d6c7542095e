dimensions:
  customer:
    key: [id]
    columns:
      id: long
      price: decimal(5,2)
      wide: decimal(38,10)

tests:
  - name: spellings of one number
    given: [{id: 1, price: 1.5}, {id: 1, price: "1.50"}, {id: 1, price: "15e-1"}]
    events: [{price: "1.50"}]
  - name: all 38 digits count
    given:
      - '{"id": 1, "wide": 1234567890123456789012345678.0123456789}'
      - '{"id": 1, "wide": 1234567890123456789012345678.0123456788}'
    expect: [{wide: "1234567890123456789012345678.0123456789"}, {wide: "1234567890123456789012345678.0123456788"}]
  - name: nothing is rounded
    given: [{id: 1, price: 1.005}, {id: 1, price: 1000}, {id: 1, price: "1,5"}]
    dead_letters: [would lose decimal places, out of range, decimal_separator]
