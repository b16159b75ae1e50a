# Apache Kafka, NVIDIA's Triton and a worker on one machine: `docker compose up --build`.
# Nothing here has a password, so every port is on loopback.
name: wenliu

x-confined: &confined
  user: "1000:1000"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server=kafka:19092, --list]
      interval: 10s
      timeout: 20s
      start_period: 60s

  topics:
    <<: *confined
    image: &worker-image ${REGISTRY:+$REGISTRY/}wenliu:${TAG:-0.2.0}
    pull_policy: never # the worker service builds it
    command: [create-topics, --partitions=4]
    environment:
      WENLIU_BROKERS: kafka:19092
    depends_on:
      kafka: { condition: service_healthy }

  models:
    image: ${REGISTRY:+$REGISTRY/}wenliu-models:${TAG:-0.2.0}
    build: { target: models }
    # Root, as a new volume belongs to it.
    user: "0:0"
    network_mode: none
    # Only the models, as Triton takes every folder for one.
    command:
      - sh
      - -ec
      - rm -rf /models/*; for each in /model_repo/*/config.pbtxt; do cp -R "$${each%/*}" /models; done
    volumes: ["models:/models"]

  # Built only on request, for the chart's values-gpu.yaml.
  models-verifier:
    profiles: [gpu]
    image: ${REGISTRY:+$REGISTRY/}wenliu-models-verifier:${TAG:-0.2.0}
    build: { target: models-verifier }

  triton:
    <<: *confined
    image: nvcr.io/nvidia/tritonserver:26.08-py3
    entrypoint: [tritonserver]
    command:
      - --model-repository=/models
      - --disable-auto-complete-config
      - --allow-http=false
      - --allow-metrics=false
    environment:
      HOME: /tmp
      OMP_NUM_THREADS: 1
    ports: ["127.0.0.1:8001:8001"]
    volumes: ["models:/models:ro"]
    restart: unless-stopped
    depends_on:
      models: { condition: service_completed_successfully, restart: true }

  worker:
    <<: *confined
    image: *worker-image
    build: { target: worker }
    environment:
      WENLIU_BROKERS: kafka:19092
      WENLIU_TRITON: triton:8001
      WENLIU_HTTP_HOST: 0.0.0.0
      WENLIU_HTTP_PORT: 6066
    ports: ["127.0.0.1:6066:6066"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          from urllib.request import ProxyHandler, build_opener;
          build_opener(ProxyHandler({})).open("http://127.0.0.1:6066/readyz")
      interval: 10s
      start_period: 120s
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      topics: { condition: service_completed_successfully }
      triton: { condition: service_started }

volumes:
  kafka:
  models:
