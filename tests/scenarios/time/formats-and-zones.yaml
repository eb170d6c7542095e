# A column's settings override its source's.
dimensions:
  customer:
    key: [id]
    columns:
      id: long
      joined: timestamp
      called: {type: timestamp, time_zone: America/New_York}
      seen: {type: timestamp, time_format: epoch_millis}
      born: {type: date, time_format: YYYYMMDD}
      paid: {type: date, time_format: epoch_days}
      left: {type: date, time_format: "%m/%d/%Y"}
    sources:
      - {time_column: at, time_format: "DD/MM/YYYY HH24:MI", time_zone: Europe/Berlin}

tests:
  - given:
      - id: 1
        at: 01/07/2024 12:00
        joined: "2024-01-10T12:00:00"
        called: 02/01/2024 12:00
        seen: 1704067200250
        born: 19991231
        paid: 19723
        left: 01/02/2024
    expect:
      - valid_from: "2024-07-01T10:00:00Z"
        joined: "2024-01-10T11:00:00Z"
        called: "2024-01-02T17:00:00Z"
        seen: "2024-01-01T00:00:00.250Z"
        born: 1999-12-31
        paid: 2024-01-01
        left: 2024-01-02
