# In a test case the clock shows the record's `$time`.
dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{time_column: at}]
    system_columns: {updated_at: true, updated_by: true}
    versions: {updated_by: nightly}

tests:
  - given:
      - {$time: 2025-01-01, id: 1, tier: A, at: 2024-01-10}
      - {$time: 2025-01-02, id: 1, tier: B, at: 2024-01-20}
      - {$time: 2025-01-03, id: 1, tier: C, at: 2024-01-30}
      - {$time: 2025-01-04, id: 1, tier: A, at: 2024-01-15}
    expect:
      - {tier: A, updated_at: 2025-01-02, updated_by: nightly}
      - {tier: B, updated_at: 2025-01-03}
      - {tier: C, updated_at: 2025-01-03}
