# Kafka, a producer that repeats some of its events, and two kdedup members that copy "events" to "events-unique".
#
#   docker compose up --build
#   docker compose exec kafka /opt/kafka/bin/kafka-console-consumer.sh --bootstrap-server kafka:19092 \
#     --topic events-unique --from-beginning
#   docker compose kill kdedup-1     # the other member takes over, and nothing is lost or repeated
#   docker compose exec kdedup-2 kdedup verify
#   docker compose down --volumes
#
# From the host, Kafka is at localhost:9092. KAFKA_PORT, KAFKA_IMAGE, GO_IMAGE and RUNTIME_IMAGE replace the defaults.
name: kdedup

x-build: &build
  context: .
  args: [GO_IMAGE, RUNTIME_IMAGE]

x-producer: &producer
  build:
    <<: *build
    target: sample-producer

x-member: &member
  build: *build
  command: run
  # Not flags, so that status and verify have them too.
  environment:
    KDEDUP_BROKERS: kafka:19092
    KDEDUP_INPUT: events
    KDEDUP_OUTPUT: events-unique
    KDEDUP_GROUP: kdedup-events-events-unique
    KDEDUP_ID: json:id
    KDEDUP_WINDOW: 1h
  mem_limit: 512m
  restart: on-failure
  depends_on:
    create-topic:
      condition: service_completed_successfully

services:
  kafka:
    image: ${KAFKA_IMAGE:-apache/kafka:4.4.0}
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:${KAFKA_PORT:-9092},INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # One broker cannot hold the three replicas that offsets and transactions ask for by default.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/19092"]
      interval: 2s
      retries: 60

  # kdedup refuses to start without its input, so the topic is made first.
  create-topic:
    <<: *producer
    command: -broker kafka:19092 -topic events -rate 0
    depends_on:
      kafka:
        condition: service_healthy

  producer:
    <<: *producer
    command: -broker kafka:19092 -topic events -rate 200 -duplicates 0.1
    restart: on-failure
    depends_on:
      create-topic:
        condition: service_completed_successfully

  kdedup-1:
    <<: *member
    volumes: ["state-1:/var/lib/kdedup"]

  kdedup-2:
    <<: *member
    volumes: ["state-2:/var/lib/kdedup"]

volumes:
  state-1:
  state-2:
