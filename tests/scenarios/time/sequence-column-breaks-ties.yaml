dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at, sequence_column: n}]

tests:
  - name: numbers order by value, also as text
    given:
      - {id: 1, tier: A, at: 2024-01-10, n: "10"}
      - {id: 1, tier: B, at: 2024-01-10, n: 9}
    expect:
      - {tier: A}
  - name: a change needs a sequence
    given:
      - {id: 1, tier: A, at: 2024-01-10}
    dead_letters: ["bad_time: column `n`"]
