global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

# To be told of alerts by mail or chat, name your Alertmanager.
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["127.0.0.1:9093"]

# Add an entry for each microscope. A daemon and its stage follower share the label `rig`.
scrape_configs:
  - job_name: cytoloop
    static_configs:
      - targets: ["127.0.0.1:9570"]
        labels: {rig: rig-1}

  - job_name: cytoloop-follower
    static_configs:
      - targets: ["127.0.0.1:9572"]
        labels: {rig: rig-1}
