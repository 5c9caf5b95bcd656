apiVersion: 1
providers:
  - name: isowatch
    folder: isowatch
    type: file
    options:
      path: /etc/grafana/dashboards
