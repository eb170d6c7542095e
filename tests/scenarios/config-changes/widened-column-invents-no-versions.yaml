dimensions:
  customer:
    key: [id]
    columns:
      id: long
      count: int
      price: decimal(5,2)
      ratio: float
      day: date
      units: long

tests:
  - given:
      - &row {id: 1, count: 1, price: 1.5, ratio: 0.1, day: 2024-01-10, units: 10}
      - {id: 1, count: 1.5}
    dead_letters: ["wrong_type: column `count`"]
    then:
      - config:
          key: [id]
          columns: {id: long, count: long, price: 'decimal(9,4)', ratio: double, day: timestamp, units: 'decimal(21,2)'}
        given: [*row]
        events: []
        expect: [{count: 1, price: "1.5000", ratio: 0.1, day: "2024-01-10T00:00:00Z", units: "10.00"}]
