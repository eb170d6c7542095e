dimensions:
  customer:
    key: [id]
    columns:
      id: long
      name: {type: string, not_null: true}
    sources:
      - {name: crm, time_column: at}
      - {name: orders, time_column: at, role: transaction, columns: {id: customer_id}, delete_when: {op: D}}

tests:
  - name: the first master record fills the placeholder in place
    given:
      - {$source: orders, customer_id: 1, at: 2024-01-10}
      - {$source: crm, id: 1, name: Ann, at: 2024-01-20}
      - {$source: crm, id: 1, name: Anne, at: 2024-01-30}
    events:
      - {event: insert, surrogate_key: 1, name: null, is_inferred: true}
      - {event: overwrite, surrogate_key: 1, name: Ann, is_inferred: false, valid_from: 2024-01-10}
      - {event: expire, surrogate_key: 1}
      - {event: insert, surrogate_key: 2, name: Anne, is_inferred: false}
  - name: also if it is dated before the fact
    given:
      - {$source: orders, customer_id: 1, at: 2024-01-20}
      - {$source: crm, id: 1, name: Ann, at: 2024-01-10}
    expect: [{surrogate_key: 1, name: Ann, is_inferred: false, valid_from: 2024-01-10}]
  - name: a transaction source neither changes nor deletes a member
    given:
      - {$source: crm, id: 1, name: Ann, at: 2024-01-10}
      - {$source: orders, customer_id: 1, name: Other, at: 2024-01-20}
      - {$source: orders, customer_id: 1, op: D, at: 2024-01-30}
    events: [{event: insert, name: Ann}]
