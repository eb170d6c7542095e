# yaml-language-server: $schema=../schemas/config.schema.json
#
# Avro in and out, through a schema registry. The output's schemas are schemas/customer-{key,value}.avsc.
#   dimstream run --config config/avro.yaml

kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

schema_registry:
  url: ${SCHEMA_REGISTRY_URL:-http://localhost:8081}

dimensions:
  customer:
    key: [id]
    columns:
      id: long
      tier: string
      credit_limit: decimal(12,2)
      phone: {type: string, change: overwrite}
      born: {type: date, change: fixed}
    sources:
      - topic: shop.public.customers
        format: avro
        envelope: debezium
    output:
      topic: dim.customer
      format: avro
