dimensions:
  customer:
    key: [id]
    columns: {id: long, text: string, token: uuid, blob: bytes}

tests:
  - name: a number or a boolean keeps its spelling as text
    given: [{id: 1, text: "007"}, {id: 2, text: 7}, {id: 3, text: true}]
    expect: [{text: "007"}, {text: "7"}, {text: "true"}]
  - name: spellings of one UUID
    given:
      - {id: 1, token: 67e55044-10b1-426f-9247-bb680e5fe0c8, blob: AAEC}
      - {id: 1, token: 67E5504410B1426F9247BB680E5FE0C8}
    events: [{token: 67e55044-10b1-426f-9247-bb680e5fe0c8, blob: AAEC}]
  - given: [{id: 1, text: {a: 1}}, {id: 1, token: abc}, {id: 1, blob: "?"}]
    dead_letters: [an object or array cannot be read as string, hexadecimal digits, not base64]
