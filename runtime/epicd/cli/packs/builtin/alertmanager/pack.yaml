summary: Enrich each alert, quote its runbook, propose restarting its unit, and withdraw the proposal when it resolves.
includes: [host]
tokens: [secrets/alertmanager-token]
next:
  - 'Give the Runtime a port for webhooks: `webhooks: {listen: "127.0.0.1:9465"}`.'
  - Add the receiver at the top of agents.d/alertmanager.yaml to Alertmanager, with a copy of the token.
  - Write a runbook for each alert, as runbooks/ALERTNAME.md.
