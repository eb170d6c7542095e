dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    preset: informatica_flag

tests:
  - given: [{id: 7, tier: A}, {id: 7, tier: B}]
    events:
      - {event: insert, PM_PRIMARYKEY: 1000, PM_CURRENT_FLAG: 1}
      - {event: expire, PM_PRIMARYKEY: 1000, PM_CURRENT_FLAG: 0}
      - {event: insert, PM_PRIMARYKEY: 1001, PM_CURRENT_FLAG: 1}
