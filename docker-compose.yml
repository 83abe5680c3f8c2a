# Perdure's production shape on one host.
#
#   docker compose up --detach --build --scale worker=3
#
# Settings come from the shell or from a .env file. Set both passwords before the first start:
# Postgres reads them only when it creates its volume.
name: perdure

x-postgres: &postgres
  image: pgvector/pgvector:0.8.2-pg18-trixie
  command: [postgres, -c, max_connections=300]
  restart: unless-stopped
  shm_size: 256mb
  healthcheck:
    # Over TCP, because the image's first start runs a temporary server that listens only on a socket.
    test: [CMD, pg_isready, --host=127.0.0.1]
    interval: 5s
    retries: 20

x-temporal-job: &temporal-job
  image: temporalio/admin-tools:1.31.2
  entrypoint: [/bin/sh]
  restart: on-failure:5
  volumes:
    - ./docker:/setup:ro

services:
  worker: &perdure
    build: .
    init: true
    restart: unless-stopped
    # A stopping worker lets writes in flight finish.
    stop_grace_period: 70s
    environment: &settings
      TEMPORAL_ADDRESS: temporal:7233
      PERDURE_DATABASE_URL: postgresql://perdure@database:5432/perdure
      PGPASSWORD: &database-password ${PERDURE_DATABASE_PASSWORD:-perdure}
      OTEL_EXPORTER_OTLP_ENDPOINT: http://traces:4318
      OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf
      # Jaeger takes no metrics. To export them, set this to otlp and name their endpoint.
      OTEL_METRICS_EXPORTER: ${OTEL_METRICS_EXPORTER:-none}
      PERDURE_LOG_FORMAT: json
      # Passed on only when set. Add the variables that perdure.toml names.
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      PERDURE_MODEL:
      PERDURE_ENV:
      PERDURE_ENCRYPTION_KEY:
      PERDURE_ENCRYPTION_KEY_2:
      OTEL_EXPORTER_OTLP_METRICS_ENDPOINT:
    volumes:
      - files:/app/files
    depends_on:
      database: {condition: service_healthy}
      temporal-namespace: {condition: service_completed_successfully}
      traces: {condition: service_started}
    healthcheck:
      test: [CMD, perdure, doctor]
      interval: 30s
      timeout: 20s
      start_period: 30s

  # The API and the studio. To sign in: docker compose exec server perdure token create NAME --role admin
  server:
    <<: *perdure
    command: [perdure, serve, --host, 0.0.0.0]
    stop_grace_period: 15s
    environment:
      <<: *settings
      PERDURE_URL: ${PERDURE_URL:-http://127.0.0.1:8400}
    ports:
      - 127.0.0.1:8400:8400
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/api/health/ready')"]
      interval: 10s
      start_period: 30s

  database:
    <<: *postgres
    environment:
      POSTGRES_USER: perdure
      POSTGRES_PASSWORD: *database-password
    ports:
      - 127.0.0.1:${PERDURE_DATABASE_PORT:-5432}:5432
    volumes:
      - database:/var/lib/postgresql

  temporal-database:
    <<: *postgres
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: &temporal-password ${TEMPORAL_DATABASE_PASSWORD:-temporal}
    volumes:
      - temporal-database:/var/lib/postgresql

  temporal-schema:
    <<: *temporal-job
    command: [/setup/temporal-schema.sh]
    environment:
      SQL_PASSWORD: *temporal-password
    depends_on:
      temporal-database: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.2
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: temporal-database
      POSTGRES_USER: temporal
      POSTGRES_PWD: *temporal-password
      BIND_ON_IP: 0.0.0.0
      # Fixed for good at the first start.
      NUM_HISTORY_SHARDS: "16"
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/perdure.yaml
      LOG_LEVEL: warn
    ports:
      - 127.0.0.1:7233:7233
    volumes:
      - ./docker/temporal.yaml:/etc/temporal/perdure.yaml:ro
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 5s
      retries: 30

  temporal-namespace:
    <<: *temporal-job
    command: [/setup/temporal-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
      RETENTION: ${TEMPORAL_RETENTION:-3650d}
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    image: temporalio/ui:2.52.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8233:8080
    depends_on:
      temporal: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]
      interval: 10s

  # Keeps traces in memory, so a restart forgets them.
  traces:
    image: jaegertracing/jaeger:2.19.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:16686:16686
      - 127.0.0.1:4318:4318
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:13133/status"]
      interval: 10s

volumes:
  database:
  temporal-database:
  files:
