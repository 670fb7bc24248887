# yaml-language-server: $schema=../schemas/epicd.schema.json
# policies.d/host.yaml decides the calls to `host` and `units`.
kind: Policy
name: alertmanager
tiers:
  auto: [prometheus.list_firing_alerts, runbooks.read_file]
