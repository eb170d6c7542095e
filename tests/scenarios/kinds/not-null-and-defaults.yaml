dimensions:
  customer:
    key: [id]
    columns:
      id: long
      name: {type: string, not_null: true}
      tier: {type: string, default: none}

tests:
  - given:
      - {id: 1}
      - {id: 1, name: null}
      - {id: 1, name: Ann}
      - {id: 1, tier: A}
      - {id: 1, tier: null}
    dead_letters: ["null_value: column `name`", "null_value: column `name`"]
    expect:
      - {version: 1, name: Ann, tier: none}
      - {version: 2, name: Ann, tier: A}
      - {version: 3, name: Ann, tier: none}
