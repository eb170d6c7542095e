dimensions:
  customer:
    key: [id]
    columns: {id: long, name: string}

tests:
  - name: with renamed_from, a key column too
    given: [{id: 1, name: Ann}]
    then:
      - config:
          key: [number]
          columns: {number: {type: long, renamed_from: id}, title: {type: string, renamed_from: name}}
        given: [{number: 1, title: Ann}]
        events: []
        expect: [{number: 1, title: Ann}]
  - name: with a `from` that names the old column
    given: [{id: 1, name: Ann}]
    then:
      - config: {key: [id], columns: {id: long, title: {type: string, from: name}}}
        expect: [{title: Ann}]
  - name: a new column can take the old name
    given: [{id: 1, name: Ann}]
    then:
      - config: &both {key: [id], columns: {id: long, name: string, title: {type: string, renamed_from: name}}}
        given: [{id: 1, name: new}]
      - config: *both
        expect: [{title: Ann, name: new}]
  - name: a name that the state does not know is refused
    then:
      - config: {key: [id], columns: {id: long, title: {type: string, renamed_from: nmae}}}
        stops: no column `nmae` to rename to `title`; did you mean `name`?
