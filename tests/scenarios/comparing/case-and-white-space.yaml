# The stored value keeps its spelling.
dimensions:
  customer:
    key: [code]
    compare: {ignore_case: true, ignore_whitespace: true}
    columns:
      code: string
      city: string
      exact: {type: string, compare: {ignore_case: false}}

tests:
  - name: in keys and attributes
    given: [{code: Straße, city: Köln}, {code: " STRASSE ", city: "KÖLN\t"}]
    events: [{event: insert, code: Straße, city: Köln}]
  - name: inner white space counts
    given: [{code: a, city: New York}, {code: A, city: NewYork}]
    expect: [{code: a, version: 1}, {code: a, version: 2}]
  - name: a column overrides its dimension
    given: [{code: a, exact: x}, {code: a, exact: "x "}, {code: a, exact: X}]
    expect: [{exact: x}, {exact: X}]
