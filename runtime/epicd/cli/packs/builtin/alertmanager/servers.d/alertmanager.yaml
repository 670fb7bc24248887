# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: Server
name: runbooks
builtin: [files]
root: runbooks
---
kind: Server
name: prometheus
adapter: prometheus-alerts
url: "${PROMETHEUS_URL:-http://127.0.0.1:9090}"
---
kind: Adapter
name: prometheus-alerts
operations:
  list_firing_alerts:
    description: List the alerts that are firing for one instance.
    effect: read
    parameters:
      instance: {description: The value of the label `instance`., required: true}
    steps:
      - request: GET /api/v1/query
        query: {query: 'ALERTS{alertstate="firing", instance={{ quoted(args.instance) }} }'}
        items: body.data.result
        each: "{{ row.metric }}"
