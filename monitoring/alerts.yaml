# Prometheus rules for a scrape job named epicd. `promtool test rules alerts-tests.yaml` checks them.
groups:
  - name: epicd
    rules:
      - alert: EpicdDown
        expr: up{job="epicd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "epicd cannot be scraped. See `systemctl status epicd`."}
      - alert: EpicdNotReady
        expr: epicd_ready == 0
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "The model is not loaded. See `epicctl doctor`."}
      - alert: EpicdCannotWork
        expr: epicd_store_up * epicd_dispatcher_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The store or Temporal cannot be used, so runs wait. See `epicctl status`."}
      - alert: EpicdReloadRefused
        expr: epicd_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The files on disk are not in force, and a restart would fail. See `epicctl status`."}
      - alert: EpicdServerDown
        expr: epicd_server_up == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The server {{ $labels.server }} is down. See `epicctl servers`."}
      - alert: EpicdToolsChanged
        expr: epicd_server_tools_held > 0
        labels: {severity: warning}
        annotations: {summary: "The server {{ $labels.server }} has changed a tool. See `epicctl tools accept`."}
      - alert: EpicdOutcomeUnknown
        expr: epicd_calls_unknown > 0
        labels: {severity: critical}
        annotations: {summary: "A call may or may not have run. See `epicctl doctor`, then `epicctl runs resolve`."}
      - alert: EpicdApprovalsWaiting
        expr: epicd_approvals_pending > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "Calls have waited for a person for an hour. See `epicctl approvals`."}
      - alert: EpicdRunsFailing
        expr: >-
          sum without (state) (increase(epicd_runs_total{state="failed"}[1h])) >= 3
          and sum without (state) (increase(epicd_runs_total{state="failed"}[1h]))
          > 0.2 * sum without (state) (increase(epicd_runs_total[1h]))
        labels: {severity: warning}
        annotations: {summary: "Over a fifth of runs fail. See `epicctl runs --state failed`."}
      - alert: EpicdNotificationsStuck
        expr: epicd_notifications_waiting > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.channel }} takes no notifications. See `epicctl notifications`."}
      - alert: EpicdPaused
        expr: epicd_pauses > 0
        for: 4h
        labels: {severity: warning}
        annotations: {summary: "Effects have been paused for four hours. See `epicctl status`."}
