# A broker, isowatch, a simulated plant, Prometheus and Grafana, on this machine's loopback only.
#
#   docker compose up -d --build
#   docker compose run --rm passwords show
#
# Then open http://localhost:8383 (isowatch) and http://localhost:3000 (Grafana).
name: isowatch

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging: { driver: local }

x-isowatch: &isowatch
  <<: *service
  build: .
  init: true
  read_only: true
  cap_drop: [ALL]

services:
  # Makes up the passwords at the first start, and keeps them.
  passwords:
    image: eclipse-mosquitto:2.0.22
    entrypoint: [sh, /passwords.sh, /passwords]
    network_mode: none
    volumes:
      - ./deploy/compose/passwords.sh:/passwords.sh:ro
      - passwords:/passwords

  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0.22
    depends_on:
      passwords: { condition: service_completed_successfully }
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./deploy/mosquitto:/mosquitto/config:ro
      - passwords:/passwords:ro
      - mosquitto:/mosquitto/data
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "1883"]
      interval: 5s

  isowatch:
    <<: *isowatch
    command: [run, --config, /etc/isowatch/isowatch.toml]
    depends_on:
      mosquitto: { condition: service_healthy }
    ports: ["127.0.0.1:8383:8383"]
    volumes:
      - ./deploy/compose/isowatch.toml:/etc/isowatch/isowatch.toml:ro
      - passwords:/passwords:ro
      - isowatch:/var/lib/isowatch
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8383/readyz"]
      interval: 5s
      start_period: 60s
    stop_grace_period: 1m

  # Remove this once real sensors publish.
  plant:
    <<: *isowatch
    command: [simulate, --broker, "mqtt://mosquitto:1883"]
    depends_on:
      isowatch: { condition: service_healthy }
    environment:
      ISOWATCH_BROKER_USERNAME: plant
      ISOWATCH_BROKER_PASSWORD_FILE: /passwords/mqtt-plant
    volumes: ["passwords:/passwords:ro"]
    healthcheck: { disable: true }

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
      start_period: 30s

  grafana:
    <<: *service
    image: grafana/grafana:12.1.1
    depends_on:
      passwords: { condition: service_completed_successfully }
      prometheus: { condition: service_healthy }
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /passwords/grafana
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - passwords:/passwords:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 60s

volumes:
  passwords:
  mosquitto:
  isowatch:
  prometheus:
  grafana:
