dimensions:
  customer:
    key: [id]
    columns:
      id: long
      name: {type: string, from: full_name}
      region: {type: string, value: EU}
    sources:
      - name: crm
      - name: shop
        columns: {id: customer.number, name: {from: []}, region: {value: US}}

tests:
  - given:
      - {$source: crm, id: 1, full_name: Ann, region: ignored}
      - {$source: shop, customer: {number: 1}, full_name: ignored}
    expect:
      - {version: 1, name: Ann, region: EU}
      - {version: 2, name: Ann, region: US}
