# CEL computes in doubles. A decimal result is rounded as SQL does it, and has at most 15 digits.
dimensions:
  customer:
    key: [id]
    columns:
      id: long
      net: decimal(30,3)
      gross: {type: 'decimal(30,2)', expression: net * 1.0}
      tenth: {type: 'decimal(38,20)', expression: net / 10.0}

tests:
  - given: [{id: 1, net: "2.675"}, {id: 2, net: "1234567890123456.789"}]
    dead_letters: [15 digits]
    expect: [{gross: "2.68", tenth: "0.2675"}]
