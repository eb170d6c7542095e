dimensions:
  customer:
    key: [id]
    columns: {id: long, tier: string}
    sources: [{name_from: system}]
    system_columns: {source: true}

tests:
  - given: [{id: 1, tier: A, system: erp}, {id: 1, tier: A, system: crm}, {id: 1, tier: B, system: crm}]
    expect: [{tier: A, source: erp}, {tier: B, source: crm}]
