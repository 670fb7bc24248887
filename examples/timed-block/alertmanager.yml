# For Alertmanager, which reads the token from a file. Each alert needs the label `ip`.
route:
  receiver: epicd
  group_by: [alertname]
  group_wait: 5s
  group_interval: 30s   # also how soon a resolved alert withdraws its approval
  repeat_interval: 1h
receivers:
  - name: epicd
    webhook_configs:
      - url: http://127.0.0.1:9465/v1/hooks/timed-block/alerts
        http_config: {authorization: {credentials_file: /etc/alertmanager/epicd-token}}
