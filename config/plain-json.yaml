# yaml-language-server: $schema=../schemas/config.schema.json
#
# Two dimensions from one topic of plain JSON rows, with any Kafka key or none:
#   {"sku": "A-100", "name": "Kettle", "price": 24.9, "supplier_id": 7, "supplier_country": "PT"}
# Their events go to dim.product and dim.supplier.
#   dimstream run --config config/plain-json.yaml

kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
  group: catalogue

state:
  dir: ./state
  memory: 256MiB

dimensions:
  product:
    key: [sku]
    columns:
      sku: string
      name: {type: string, change: overwrite}
      price: decimal(10,2)
      supplier_id: long
    sources:
      - topic: products

  supplier:
    key: [supplier_id]
    columns:
      supplier_id: long
      country: {type: string, from: [supplier_country]}
    sources:
      - topic: products
