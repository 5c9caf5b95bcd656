global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# The alert rules and the dashboards expect this job name.
scrape_configs:
  - job_name: isowatch
    static_configs:
      - targets: ["isowatch:8383"]
