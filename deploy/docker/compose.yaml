# GRAFANA_PASSWORD=... docker compose up --detach
#
# The containers share the host's network and listen on its loopback address, so acquisition
# scripts find the daemon where they expect it, and nothing is open to other computers.
name: cytoloop

x-service: &service
  network_mode: host
  restart: unless-stopped
  logging: {driver: local}

x-cytoloop: &cytoloop
  <<: *service
  init: true
  build: {context: ../.., dockerfile: deploy/docker/Dockerfile}

services:
  daemon:
    <<: *cytoloop
    command: [serve, --config, /etc/cytoloop.toml, --data, /data]
    volumes:
      - ../cytoloop.toml:/etc/cytoloop.toml:ro
      - runs:/data
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:9570/healthz")

  dashboard:
    <<: *cytoloop
    command: [dashboard]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/pages/cytoloop.json
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/cytoloop.json:/etc/grafana/pages/cytoloop.json:ro
      - grafana:/var/lib/grafana

volumes:
  runs:
  prometheus:
  grafana:
