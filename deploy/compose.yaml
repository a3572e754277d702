# A team's services on one host; docs/teams.md lists the variables.
# MLflow and Dask ask for no password, so every port is published on loopback only.
name: textmill

x-textmill: &textmill
  image: textmill
  pull_policy: never
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped

x-after-postgres: &after-postgres
  postgres: {condition: service_healthy}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: textmill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?use letters and digits, since it goes into URLs}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, textmill]
      interval: 5s
      start_period: 1m

  mlflow:
    <<: *textmill
    command: >-
      mlflow server --host 0.0.0.0 --workers 2
      --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://textmill:${POSTGRES_PASSWORD}@postgres/mlflow
      MLFLOW_ARTIFACTS_DESTINATION: ${ARTIFACTS:?such as s3://bucket/textmill}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_S3_ENDPOINT_URL:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_DEFAULT_REGION:
    ports: ["127.0.0.1:5000:5000"]
    depends_on: *after-postgres
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:5000/health').raise_for_status()"]
      interval: 10s
      start_period: 2m

  prefect:
    <<: *textmill
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://textmill:${POSTGRES_PASSWORD}@postgres/prefect
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
    ports: ["127.0.0.1:4200:4200"]
    depends_on: *after-postgres

  scheduler:
    <<: *textmill
    command: dask scheduler --no-dashboard --dashboard-address 127.0.0.1:0
    ports: ["127.0.0.1:8786:8786"]

  worker:
    <<: *textmill
    command: >-
      dask worker tcp://scheduler:8786 --nthreads ${WORKER_THREADS:-2}
      --no-dashboard --dashboard-address 127.0.0.1:0
    deploy: {replicas: 2}
    depends_on: [scheduler]

  # Once the model has a champion: docker compose --profile serve up --detach
  serve:
    <<: *textmill
    profiles: [serve]
    command: textmill serve ${MODEL:-} --host 0.0.0.0
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      TEXTMILL_API_KEY:
      TEXTMILL_LABELS_URL: postgresql://textmill:${POSTGRES_PASSWORD}@postgres/labels
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      mlflow: {condition: service_healthy}

volumes:
  postgres:
