# A master and two workers: docker compose up. See docs/deployment.md.

x-hearth: &hearth
  image: ${HEARTH_IMAGE:-hearth:0.2.0}
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-daemon-settings: &daemon-settings
  HEARTH_HOST: 0.0.0.0
  HEARTH_SECRETS_DIR: /etc/hearth/secrets

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 30s

services:
  # Makes the token and the certificates, unless the volume has them. It also builds the image for all.
  secrets:
    <<: *hearth
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args: [BUILD_IMAGE, BASE_IMAGE, PACKAGE]
    command: [hearth, secrets, /etc/hearth/secrets, --name, master]
    network_mode: none
    volumes:
      - secrets:/etc/hearth/secrets

  master:
    <<: *hearth
    command: [hearth-master]
    environment:
      <<: *daemon-settings
      HEARTH_STATE_DIR: /var/lib/hearth
      HEARTH_FILE_ROOT: /data,s3://
      HEARTH_CONSOLE_HOST: 0.0.0.0
      SPARK_REMOTE: sc://localhost:15002 # For `docker compose exec master hearth sql`.
    ports:
      - 127.0.0.1:${HEARTH_PORT:-15002}:15002
      - 127.0.0.1:${HEARTH_CONSOLE_PORT:-8080}:8080
    volumes:
      - secrets:/etc/hearth/secrets:ro
      - state:/var/lib/hearth
      - warehouse:/var/lib/hearth/warehouse
      - scratch:/tmp
      - ${HEARTH_DATA:-./data}:/data
    mem_limit: ${HEARTH_MASTER_MEMORY:-2g}
    restart: unless-stopped
    healthcheck:
      <<: *health
      test: [CMD, hearth-master, --probe, ready]
    depends_on:
      secrets:
        condition: service_completed_successfully

  worker:
    <<: *hearth
    command: [hearth-worker]
    environment:
      <<: *daemon-settings
      HEARTH_MASTER: master:15002
      HEARTH_PORT: 15003
    volumes:
      - secrets:/etc/hearth/secrets:ro
      - warehouse:/var/lib/hearth/warehouse
      - scratch:/tmp
      - ${HEARTH_DATA:-./data}:/data
    deploy:
      replicas: 2
    mem_limit: ${HEARTH_WORKER_MEMORY:-2g}
    restart: unless-stopped
    stop_grace_period: 310s # A worker drains for up to 300.
    healthcheck:
      <<: *health
      test: [CMD, hearth-worker, --probe, ready]
    depends_on:
      master:
        condition: service_healthy

  # Sample rows for examples/mysql.sql, made anew at each start. No port is published.
  mysql:
    profiles: [mysql]
    image: ${MYSQL_IMAGE:-mysql:8.4}
    user: 999:999
    cap_drop: [ALL]
    entrypoint:
      - sh
      - -ec
      - |
        flags="--no-defaults --datadir=/tmp/data --socket=/tmp/socket --secure-file-priv=NULL --mysqlx=0 --skip-log-bin"
        mysqld $$flags --initialize-insecure
        exec mysqld $$flags --skip-name-resolve --init-file=/company.sql
    tmpfs: [/tmp]
    volumes:
      - ./deploy/company.sql:/company.sql:ro
    mem_limit: 1g
    healthcheck:
      <<: *health
      test: [CMD, mysql, --no-defaults, --socket=/tmp/socket, --user=root, --execute=SELECT 1 FROM company.emp]

volumes:
  secrets:
  state:
  warehouse:
  scratch:
