dimensions:
  customer:
    key: [id]
    columns: {id: long, code: long}

tests:
  - name: another key
    then:
      - config: {key: [code], columns: {id: long, code: long}}
        stops: seed it with `dimstream export` and `dimstream import`
  - name: a narrower type
    then:
      - config: {key: [id], columns: {id: long, code: int}}
        stops: column `code` is stored as long, which does not widen to int
  - name: another order
    then:
      - config: {key: [id], columns: {id: long, code: long}, sources: [{time_column: at}]}
        stops: whether sources have a `time_column` has changed
  - name: a column of another type can take over the field under a new name
    given: [{id: 1, code: 7}]
    then:
      - config: {key: [id], columns: {id: long, label: {type: string, from: code}}}
        given: [{id: 1, code: A7}]
        expect: [{version: 1, label: A7}]
