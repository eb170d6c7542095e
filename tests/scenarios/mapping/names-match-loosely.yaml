dimensions:
  customer:
    key: [dim_id]
    columns: {dim_id: long, first_name_txt: string}
    sources:
      - matching:
          ignore_characters: "_- "
          source_prefixes: [src_]
          source_suffixes: [_raw]
          target_prefixes: [dim_]
          target_suffixes: [_txt]

tests:
  - given: [{SRC_ID: 1, First Name_raw: Ann}]
    expect: [{dim_id: 1, first_name_txt: Ann}]
