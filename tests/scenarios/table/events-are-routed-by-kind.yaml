dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      phone: {type: string, change: overwrite}
    output: {routes: {expire: old, overwrite: fixes, unchanged: same}}

tests:
  - given: [{id: 1, tier: A}, {id: 1, tier: B}, {id: 1, phone: one}, {id: 1, phone: one}]
    events:
      - {event: insert, $topic: dim.customer}
      - {event: expire, $topic: old}
      - {event: insert, $topic: dim.customer}
      - {event: overwrite, $topic: fixes}
      - {event: unchanged, $topic: same, tier: B, phone: one}
