dimensions:
  customer:
    key: [id]
    columns: {id: long, price: 'decimal(9,2)'}
    sources: [{decimal_separator: ","}]

tests:
  - given: [{id: 1, price: "1.234,5"}, {id: 1, price: 1234.5}, {id: 1, price: "12.5"}]
    dead_letters: [wrong_type]
    expect: [{price: "1234.50"}]
