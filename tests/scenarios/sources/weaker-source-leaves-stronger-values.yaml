dimensions:
  customer:
    key: [id]
    columns:
      id: long
      name: {type: string, priority: true}
      city: string
    system_columns: {source: true}
    sources:
      - {name: web, priority: 2, delete_when: {op: D}}
      - {name: crm, priority: 1, delete_when: {op: D}}

tests:
  - name: on the columns that are marked
    given:
      - {$source: web, id: 1, name: ann, city: Oslo}
      - {$source: crm, id: 1, name: Ann}
      - {$source: web, id: 1, name: annie, city: Rome}
    expect:
      - {version: 1, name: ann, city: Oslo, source: web}
      - {version: 2, name: Ann, city: Oslo, source: crm}
      - {version: 3, name: Ann, city: Rome, source: web}
  - name: nor does it delete the member
    given:
      - {$source: crm, id: 1, name: Ann}
      - {$source: web, id: 1, op: D}
      - {$source: web, id: 2, name: Bo}
      - {$source: web, id: 2, op: D}
    expect: [{id: 1, is_current: true}, {id: 2, is_current: false}]
  - name: a deleted member is free for any source
    given:
      - {$source: crm, id: 1, name: Ann}
      - {$source: crm, id: 1, op: D}
      - {$source: web, id: 1, name: ann}
    expect: [{name: Ann, is_current: false}, {name: ann, is_current: true}]
