# As MySQL logs a compressed transaction, and MariaDB 11.4 any. Each statement counts its rows from 0.
dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{name: shop, envelope: debezium}, {name: crm}]
tests:
  - source: shop
    given:
      - &a {op: c, after: {id: 1, tier: A}, source: {ts_ms: 1000, file: log.000001, pos: 100, row: 0}}
      - {op: u, after: {id: 1, tier: B}, source: {ts_ms: 1000, file: log.000001, pos: 200, row: 7}}
      - {op: u, after: {id: 1, tier: C}, source: {ts_ms: 1000, file: log.000001, pos: 200, row: 0}}
      - &b {op: u, after: {id: 1, tier: B}, source: {ts_ms: 1000, file: log.000001, pos: 200, row: 0}}
    expect: [{version: 1, tier: A}, {version: 2, tier: B}, {version: 3, tier: C}, {version: 4, tier: B}]
    then:
      - source: crm
        given: [{id: 1, tier: D}]
      - name: resent changes do not undo another source's
        source: shop
        given: [*a, *b]
        events: []
