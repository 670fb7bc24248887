# yaml-language-server: $schema=../schemas/epicd.schema.json
# In alertmanager.yml:
#   receivers:
#     - name: epicd
#       webhook_configs:
#         - url: http://127.0.0.1:9465/v1/hooks/alertmanager/alerts
#           http_config: {authorization: {credentials_file: /etc/alertmanager/epicd-token}}
kind: Agent
name: alertmanager
description: Enriches an alert, quotes its runbook, and proposes the remedy.
tools: [prometheus.list_firing_alerts, runbooks.read_file, host.get_hostname, host.get_unit_status, host.read_journal,
        units.restart_unit]
triggers:
  - name: alerts
    webhook: {token: "${file:secrets/alertmanager-token}"}
    for_each: event.alerts
    key: event.fingerprint
    withdraw: event.status == "resolved"
steps:
  - {id: instance, set: 'event.labels.?instance.orValue("")'}
  - parallel:
      - {id: hostname, call: host.get_hostname}
      - id: runbook
        call: runbooks.read_file
        with: {path: "{{ event.labels.alertname }}.md"}
        on_error: [{id: no_runbook, set: error.reason}]   # not every alert has one
      - id: firing
        when: steps.instance != ""
        call: prometheus.list_firing_alerts
        with: {instance: "{{ steps.instance }}"}
        timeout: 10s
        optional: true

  # The alerts that a restart remedies. node_exporter's systemd collector puts the unit in the label `name`.
  - id: unit
    set: >-
      event.labels.alertname in ["SystemdUnitFailed", "NodeSystemdServiceFailed", "HostSystemdServiceCrashed"]
      ? event.labels.?name.orValue("") : ""
  # An alert about another host must not restart this host's unit. Add this host's addresses if `instance` holds those.
  - id: here
    set: steps.instance.capture(r'^(.*?)(?::\d+)?$') in ["localhost", "127.0.0.1", "[::1]", string(steps.hostname).trim()]
  - when: steps.unit != "" && steps.here
    steps:
      - parallel:
          - {id: status, call: host.get_unit_status, with: {unit: "{{ steps.unit }}"}, optional: true}
          - {id: log, call: host.read_journal, with: {unit: "{{ steps.unit }}", lines: 20}, optional: true}
      - {call: units.restart_unit, with: {unit: "{{ steps.unit }}"}}
output:
  alert: "{{ event.labels }}"
  runbook: "{{ steps.runbook }}"
  firing: "{{ steps.firing }}"
  status: "{{ steps.status }}"
  log: "{{ steps.log }}"
