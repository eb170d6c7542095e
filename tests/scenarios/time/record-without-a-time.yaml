dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]

tests:
  - given:
      - {id: 1, tier: A}
      - {id: 1, tier: A, at: 01/02/2024}
      - {id: 1, tier: A, at: 1704067200}
    dead_letters: ["bad_time: column `at`", can be read in two ways, a number needs a unit]
    expect: []
