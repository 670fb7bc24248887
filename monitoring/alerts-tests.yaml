# Each rule is silent at its first eval_time and fires at its second.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="epicd"}', values: 1x4 0x9}
    alert_rule_test:
      - {alertname: EpicdDown, eval_time: 6m}
      - alertname: EpicdDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: epicd}
            exp_annotations: {summary: "epicd cannot be scraped. See `systemctl status epicd`."}
  - interval: 1m
    input_series:
      - {series: 'epicd_ready', values: 0x20}
    alert_rule_test:
      - {alertname: EpicdNotReady, eval_time: 14m}
      - alertname: EpicdNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The model is not loaded. See `epicctl doctor`."}
  - interval: 1m
    input_series:
      - {series: 'epicd_store_up', values: 1 0 1x12}
      - {series: 'epicd_dispatcher_up', values: 1x4 0x9}
    alert_rule_test:
      - {alertname: EpicdCannotWork, eval_time: 6m}
      - alertname: EpicdCannotWork
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The store or Temporal cannot be used, so runs wait. See `epicctl status`."}
  - interval: 1m
    input_series:
      - {series: 'epicd_config_last_reload_successful', values: 1x4 0x9}
    alert_rule_test:
      - {alertname: EpicdReloadRefused, eval_time: 9m}
      - alertname: EpicdReloadRefused
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The files on disk are not in force, and a restart would fail. See `epicctl status`."}
  - interval: 1m
    input_series:
      - {series: 'epicd_server_up{server="fw"}', values: 0x9}
      - {series: 'epicd_server_up{server="brief"}', values: 1 0 0 1x9}
    alert_rule_test:
      - {alertname: EpicdServerDown, eval_time: 4m}
      - alertname: EpicdServerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, server: fw}
            exp_annotations: {summary: "The server fw is down. See `epicctl servers`."}
  - interval: 1m
    input_series:
      - {series: 'epicd_server_tools_held{server="fw"}', values: 0x4 1x4}
    alert_rule_test:
      - {alertname: EpicdToolsChanged, eval_time: 4m}
      - alertname: EpicdToolsChanged
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, server: fw}
            exp_annotations: {summary: "The server fw has changed a tool. See `epicctl tools accept`."}
  - interval: 1m
    input_series:
      - {series: 'epicd_calls_unknown', values: 0x4 1x4}
    alert_rule_test:
      - {alertname: EpicdOutcomeUnknown, eval_time: 4m}
      - alertname: EpicdOutcomeUnknown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A call may or may not have run. See `epicctl doctor`, then `epicctl runs resolve`."}
  - interval: 1m
    input_series:
      - {series: 'epicd_approvals_pending', values: 2x70}
    alert_rule_test:
      - {alertname: EpicdApprovalsWaiting, eval_time: 59m}
      - alertname: EpicdApprovalsWaiting
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Calls have waited for a person for an hour. See `epicctl approvals`."}
  - interval: 1m
    input_series:
      - {series: 'epicd_runs_total{state="completed"}', values: 0+1x120}
      - {series: 'epicd_runs_total{state="failed"}', values: 0x50 5x10 5+1x58}
    alert_rule_test:
      - {alertname: EpicdRunsFailing, eval_time: 60m}
      - alertname: EpicdRunsFailing
        eval_time: 110m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Over a fifth of runs fail. See `epicctl runs --state failed`."}
  - interval: 1m
    input_series:
      - {series: 'epicd_notifications_waiting{channel="chat"}', values: 1x20}
    alert_rule_test:
      - {alertname: EpicdNotificationsStuck, eval_time: 14m}
      - alertname: EpicdNotificationsStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, channel: chat}
            exp_annotations: {summary: "chat takes no notifications. See `epicctl notifications`."}
  - interval: 1m
    input_series:
      - {series: 'epicd_pauses', values: 1x250}
    alert_rule_test:
      - {alertname: EpicdPaused, eval_time: 239m}
      - alertname: EpicdPaused
        eval_time: 241m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Effects have been paused for four hours. See `epicctl status`."}
