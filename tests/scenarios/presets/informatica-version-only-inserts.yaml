dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{delete_when: {op: D}}]
    preset: informatica_version

tests:
  - given: [{id: 7, tier: A}, {id: 8, tier: A}, {id: 7, tier: B}, {id: 8, op: D}]
    events:
      - {event: insert, PM_PRIMARYKEY: 1000, PM_VERSION_NUMBER: 0, id: 7}
      - {event: insert, PM_PRIMARYKEY: 2000, PM_VERSION_NUMBER: 0, id: 8}
      - {event: insert, PM_PRIMARYKEY: 1001, PM_VERSION_NUMBER: 1, id: 7}
