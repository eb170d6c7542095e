dimensions:
  customer:
    key: [id]
    columns: {id: long, day: date, clock: time, instant: timestamp}

tests:
  - name: spellings of one time
    given:
      - {id: 1, day: 2024-03-05, clock: "21:30", instant: "2024-03-05T09:30:00.25Z"}
      - {id: 1, day: "2024-03-05T00:00:00", clock: "9:30 PM", instant: "2024-03-05 10:30:00.250000+01:00"}
      - {id: 1, day: 5 Mar 2024, clock: "21:30:00.000", instant: "2024/03/05 09:30:00.25"}
    events: [{day: 2024-03-05, clock: "21:30:00", instant: "2024-03-05T09:30:00.250Z"}]
  - name: nothing is lost or guessed
    given:
      - {id: 1, day: "2024-03-05T09:30:00"}
      - {id: 1, day: 2024-02-30}
      - {id: 1, instant: "2024-03-05T09:30:00.0000001Z"}
      - {id: 1, clock: "25:00"}
    dead_letters: [would lose its time of day, column `day`, finer than a microsecond, column `clock`]
