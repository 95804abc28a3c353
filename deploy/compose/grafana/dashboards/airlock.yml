apiVersion: 1
providers:
  - name: Airlock
    type: file
    options: { path: /etc/grafana/provisioning/dashboards }
