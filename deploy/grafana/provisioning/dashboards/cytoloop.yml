apiVersion: 1
providers:
  - name: cytoloop
    type: file
    options:
      path: /etc/grafana/pages
