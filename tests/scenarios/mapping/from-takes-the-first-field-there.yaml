dimensions:
  customer:
    key: [id]
    columns:
      id: long
      name: {type: string, from: [Name, Security]}
      city: {type: string, from: address.city}

tests:
  - given:
      - {id: 1, security: one, address: {City: Oslo}, other: 1}
      - {id: 2, Security: one, Name: two, address: null}
    expect:
      - {id: 1, name: one, city: Oslo}
      - {id: 2, name: two, city: null}
