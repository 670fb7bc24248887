# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: PlaybookTest
name: alertmanager
agent: alertmanager
cases:
  - name: a unit that failed here is restarted after approval, with its runbook and its log at hand
    event: &failed {labels: {alertname: SystemdUnitFailed, instance: "web-01:9100", name: nginx.service}}
    results: &here {host.get_hostname: "web-01\n"}
    ordered: false
    expect:
      - {tool: runbooks.read_file, arguments: {path: SystemdUnitFailed.md}}
      - {tool: host.read_journal, arguments: {unit: nginx.service}}
      - {tool: units.restart_unit, arguments: {unit: nginx.service}, tier: approve}
  - name: a unit that failed on another host is not restarted here
    event: *failed
    results: {host.get_hostname: "db-01\n"}
    never: ["units.*"]
    state: completed
  - name: the restart is proposed even if Prometheus is down and there is no runbook
    event: *failed
    results: *here
    mocks: [{tool: "prometheus.*", outage: down}, {tool: runbooks.read_file, error: no such file}]
    expect: [{tool: units.restart_unit}]
  - name: any other alert is only enriched
    event: {labels: {alertname: DiskFull, instance: "web-01:9100", name: nginx.service}}
    results: *here
    expect: [{tool: prometheus.list_firing_alerts, arguments: {instance: "web-01:9100"}}]
    never: ["units.*"]
