# Settings come from the file .env beside this one: see docs/operations.md.
name: cardiomine

x-cardiomine: &cardiomine
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    CARDIOMINE_URL: https://${CARDIOMINE_HOST:?Set CARDIOMINE_HOST in .env}
    # The web server publishes no port, so only these containers reach it.
    CARDIOMINE_PROXY: "*"
    CARDIOMINE_LOG_LEVEL: INFO
    CARDIOMINE_TIME_ZONE: ${CARDIOMINE_TIME_ZONE:-UTC}
    DATABASE_URL: postgres://cardiomine:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}@postgres/cardiomine
    REDIS_URL: redis://redis:6379/0
    EMAIL_URL: ${EMAIL_URL:-}
  volumes:
    - home:/var/lib/cardiomine
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started

services:
  web:
    <<: *cardiomine
    command: [serve, --host, 0.0.0.0, --no-worker]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health/')"]
      start_period: 1m

  worker:
    <<: *cardiomine
    command: [worker]

  scheduler:
    <<: *cardiomine
    command: [scheduler, --backups, /var/backups/cardiomine]
    volumes:
      - home:/var/lib/cardiomine
      - backups:/var/backups/cardiomine

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 1g
    # By default PostgreSQL logs a failed statement, with its values.
    command: [postgres, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: cardiomine
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cardiomine]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    # Jobs are kept in PostgreSQL, so Redis needs no disk.
    command: [redis-server, --save, ""]

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      CARDIOMINE_HOST: ${CARDIOMINE_HOST}
      CARDIOMINE_UPSTREAM: web:8000
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - ./tls:/etc/caddy/tls:ro
      - proxy:/data

volumes:
  home:
  backups:
  database:
  proxy:
