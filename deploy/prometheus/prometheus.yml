global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# To pass the alerts on, name your Alertmanager.
#alerting: { alertmanagers: [{ static_configs: [{ targets: ["alertmanager:9093"] }] }] }

# The dashboards expect this job name.
scrape_configs:
  - job_name: isowatch
    static_configs:
      - targets: ["isowatch:8383"]
