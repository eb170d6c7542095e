dimensions:
  customer:
    key: [id]
    columns:
      id: long
      joined: date
      domain: {type: string, expression: "email.trim().lowerAscii().split('@')[1]"}
      quoted: {type: string, expression: "strings.quote(list)"}
      year: {type: int, expression: "joined.getFullYear()"}
      is_vip: {type: boolean, expression: "tags.exists(tag, tag.matches('^vip')) && size(tags) > 1"}
      short: {type: json, expression: "tags.filter(tag, tag.size() < 4).map(tag, tag.upperAscii())"}
      zip: {type: string, expression: "has(address.zip) ? string(address.zip) : 'none'"}
      is_text: {type: boolean, expression: "type(email) == string"}

tests:
  - given: [{id: 1, joined: 2020-05-01, email: " Ann@Example.COM", list: a, tags: [vip-1, new], address: {}}]
    expect: [{domain: example.com, quoted: '"a"', year: 2020, is_vip: true, short: [NEW], zip: none, is_text: true}]
