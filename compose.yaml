# The servers of docs/tutorial.md: PostgreSQL -> Debezium -> Kafka -> dimstream -> a warehouse table.
# The passwords are no secret, so every port is published on loopback only.
name: dimstream

x-dimstream: &dimstream
  build: .
  restart: on-failure
  read_only: true
  tmpfs: [/tmp]
  environment:
    KAFKA_BROKERS: kafka:19092
    WAREHOUSE_URL: postgresql://postgres:tutorial@postgres/warehouse
    DIMSTREAM_CONFIG: /tutorial/dimstream.yaml
    DIMSTREAM_HTTP_TOKEN: tutorial
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}

services:
  postgres:
    image: docker.io/library/postgres:15
    command: [postgres, -c, wal_level=logical]
    environment: {POSTGRES_PASSWORD: tutorial}
    volumes: [./docs/tutorial/shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro]
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      # Over TCP, which opens only once shop.sql has run.
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 2s
      retries: 60

  kafka:
    image: docker.io/apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,COMPOSE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,COMPOSE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,COMPOSE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: COMPOSE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # The defaults of these need three brokers.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:19092", --list]
      interval: 10s
      retries: 30

  debezium:
    image: quay.io/debezium/connect:3.7
    environment:
      BOOTSTRAP_SERVERS: kafka:19092
      GROUP_ID: connect
      CONFIG_STORAGE_TOPIC: connect.configs
      OFFSET_STORAGE_TOPIC: connect.offsets
      STATUS_STORAGE_TOPIC: connect.statuses
    depends_on:
      kafka: {condition: service_healthy}

  # Tells Debezium which table to follow, and exits.
  connector:
    image: docker.io/curlimages/curl:8.11.1
    command: >-
      --fail --silent --show-error --retry 60 --retry-delay 2 --retry-all-errors
      --request PUT --json @/connector.json http://debezium:8083/connectors/shop/config
    volumes: [./docs/tutorial/connector.json:/connector.json:ro]
    depends_on:
      debezium: {condition: service_started}
      postgres: {condition: service_healthy}

  dimstream:
    <<: *dimstream
    # The instance's name in the group comes from this, and should outlast the container.
    hostname: dimstream
    volumes: [./docs/tutorial:/tutorial:ro, state:/var/lib/dimstream]
    ports: ["127.0.0.1:9464:9464"]

  sink:
    <<: *dimstream
    command: [sink]
    volumes: [./docs/tutorial:/tutorial:ro]
    tmpfs: [/tmp, "/var/lib/dimstream:mode=1777"]

volumes:
  state:
