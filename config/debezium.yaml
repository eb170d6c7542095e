# yaml-language-server: $schema=../schemas/config.schema.json
#
# A customer dimension, from the topic that Debezium writes for a table whose primary key is `id`.
#   dimstream run --config config/debezium.yaml

kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
  group: dimstream

dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string                                  # a change starts a new version
      credit_limit: decimal(12,2)
      phone: {type: string, change: overwrite}      # corrected in the current version
      name: {type: string, change: overwrite_all}   # corrected in every version
      born: {type: date, change: fixed}             # the first value stays
      updated_at: {type: timestamp, change: untracked}
    sources:
      - topic: shop.public.customers
        envelope: debezium
    output:
      topic: dim.customer
