# A site: docker compose up --build --detach, with the secrets in .env (see env.example).
name: softgauge

x-service: &service
  image: softgauge
  pull_policy: never
  restart: unless-stopped
  init: true
  networks: [inside]

x-no-calls-home: &no-calls-home
  DO_NOT_TRACK: "1"
  PREFECT_SERVER_ANALYTICS_ENABLED: "false"
  PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
  PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"
  PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
  MLFLOW_DISABLE_TELEMETRY: "true"
  MLFLOW_MODEL_CATALOG_URI: ""

x-patience: &patience
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 90s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    networks: [inside]
    environment:
      POSTGRES_USER: softgauge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - databases:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, softgauge]

  prefect:
    <<: *service
    build: { context: .., dockerfile: infra/Dockerfile } # for all services: several builds of one tag would collide
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      <<: *no-calls-home
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://softgauge:${POSTGRES_PASSWORD}@postgres:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD}
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /tmp/prefect-ui
      PREFECT_UI_API_URL: /api
    networks: [inside, outside]
    ports: ["${LISTEN_ON:-127.0.0.1}:4200:4200"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://localhost:4200/api/health').raise_for_status()"]

  mlflow:
    <<: *service
    command:
      - sh
      - -c
      # Browsers send a name in lower case, and MLflow compares it letter for letter.
      - >-
        [ $${#ADMIN_PASSWORD} -ge 12 ] || { echo "MLFLOW_PASSWORD in .env needs 12 characters or more." >&2; exit 2; };
        site=$$(printf %s "$$SITE_NAME" | tr A-Z a-z);
        export MLFLOW_SERVER_ALLOWED_HOSTS="mlflow:5000,localhost:5000,127.0.0.1:5000,$$site:5000,$$SITE_NAME:5000"
        MLFLOW_SERVER_CORS_ALLOWED_ORIGINS="http://$$site:5000";
        printf '[mlflow]\ndefault_permission = READ\ndatabase_uri = %s\nadmin_username = admin\nadmin_password = %s\n'
        "$$AUTH_DATABASE" "$$ADMIN_PASSWORD" > "$$MLFLOW_AUTH_CONFIG_PATH" &&
        exec mlflow server --app-name basic-auth --workers 1 --artifacts-destination /artefacts
        --host 0.0.0.0 --port 5000
    environment:
      <<: *no-calls-home
      ADMIN_PASSWORD: ${MLFLOW_PASSWORD:?set it in .env, with 12 characters or more}
      AUTH_DATABASE: postgresql+psycopg2://softgauge:${POSTGRES_PASSWORD}@postgres:5432/mlflow_auth
      MLFLOW_AUTH_CONFIG_PATH: /tmp/mlflow-auth.ini
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://softgauge:${POSTGRES_PASSWORD}@postgres:5432/mlflow
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?set it in .env}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      SITE_NAME: ${SITE_NAME:-localhost}
    networks: [inside, outside]
    ports: ["${LISTEN_ON:-127.0.0.1}:5000:5000"]
    volumes: ["artefacts:/artefacts"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://localhost:5000/health').raise_for_status()"]

  # Dask has no passwords, so it is on the inside network alone.
  scheduler:
    <<: *service
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --dashboard-address, "localhost:8787", --no-dashboard]
    environment: *no-calls-home
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://localhost:8787/health').raise_for_status()"]

  worker:
    <<: *service
    # Dask's own limit is the machine's memory divided by its cores, which is often less than a training needs.
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --memory-limit, "${WORKER_MEMORY:-0}",
              --dashboard-address, "localhost:8790", --no-dashboard]
    environment: *no-calls-home
    deploy: { replicas: 2 }
    depends_on:
      scheduler: { condition: service_healthy }
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://localhost:8790/health').raise_for_status()"]

  runner:
    <<: *service
    command: [softgauge, up, --jobs, /plant/jobs.toml, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *no-calls-home
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?set it in .env}
      PREFECT_UI_URL: http://${SITE_NAME:-localhost}:4200
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME: admin
      MLFLOW_TRACKING_PASSWORD: ${MLFLOW_PASSWORD}
      SOFTGAUGE_DASK_ADDRESS: tcp://scheduler:8786
      SOFTGAUGE_MLFLOW_UI: http://${SITE_NAME:-localhost}:5000
      SOFTGAUGE_PASSWORD: ${SOFTGAUGE_PASSWORD:-${PREFECT_PASSWORD}}
    networks: [inside, outside]
    ports: ["${LISTEN_ON:-127.0.0.1}:8080:8080"]
    volumes:
      - workspace:/workspace
      - ${PLANT_FOLDER:?set it in .env}:/plant
    depends_on:
      prefect: { condition: service_healthy }
      mlflow: { condition: service_healthy }
      worker: { condition: service_healthy }
    healthcheck:
      <<: *patience
      test: [CMD, test, -e, /workspace/locks/runner.ready]

networks:
  inside: { internal: true }
  outside: {}

volumes:
  databases: {}
  artefacts: {}
  workspace: {}
