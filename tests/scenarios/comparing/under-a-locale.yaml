dimensions:
  customer:
    key: [id]
    columns:
      id: long
      turkish: {type: string, compare: {locale: tr, ignore_case: true}}
      plain: {type: string, compare: {ignore_accents: true}}

tests:
  - name: the capital of i is İ in Turkish
    given: [{id: 1, turkish: izmir}, {id: 1, turkish: İZMİR}, {id: 1, turkish: IZMIR}]
    expect: [{turkish: izmir}, {turkish: IZMIR}]
  - name: accents can be ignored while case counts
    given: [{id: 1, plain: café}, {id: 1, plain: cafe}, {id: 1, plain: Cafe}]
    expect: [{plain: café}, {plain: Cafe}]
