dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    preset: informatica_date_range

tests:
  - given: [{$time: 2024-01-10, id: 7, tier: A}, {$time: 2024-01-20, id: 7, tier: B}]
    expect:
      - {PM_PRIMARYKEY: 1, PM_BEGIN_DATE: 2024-01-10, PM_END_DATE: 2024-01-20}
      - {PM_PRIMARYKEY: 2, PM_BEGIN_DATE: 2024-01-20, PM_END_DATE: null}
