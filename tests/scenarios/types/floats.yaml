dimensions:
  customer:
    key: [id]
    columns: {id: long, single: float, ratio: double}

tests:
  - name: NaN equals NaN, and -0 equals 0
    given: [{id: 1, ratio: NaN, single: "-0.0"}, {id: 1, ratio: nan, single: 0}]
    events: [{ratio: NaN, single: 0.0}]
  - name: spellings of one number
    given: [{id: 1, single: 0.1, ratio: 100}, {id: 1, single: "0.10", ratio: "1e2"}]
    events: [{single: 0.1, ratio: 100.0}]
  - name: nothing is lost
    given: [{id: 1, single: 16777217}, {id: 1, ratio: 9007199254740993}, {id: 1, ratio: "1e999"}]
    dead_letters: [would lose digits, would lose digits, out of range]
