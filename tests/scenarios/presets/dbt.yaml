dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]
    preset: dbt

tests:
  - given: [{id: 7, tier: A, at: 2024-01-10}, {id: 7, tier: B, at: 2024-01-20}]
    expect:
      - {dbt_scd_id: 1, dbt_updated_at: 2024-01-10, dbt_valid_from: 2024-01-10, dbt_valid_to: 2024-01-20}
      - {dbt_scd_id: 2, dbt_updated_at: 2024-01-20, dbt_valid_from: 2024-01-20, dbt_valid_to: null}
