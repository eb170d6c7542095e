kafka: {brokers: embedded, group: demo}
workers: 1
dimensions:
  customer:
    key: [id]
    columns:
      id: long
      name: string
      tier: string
      phone: {type: string, change: overwrite}
    sources:
      - {topic: shop.public.customers, envelope: debezium}
