# yaml-language-server: $schema=../schemas/epicd.schema.json
# A playbook: fixed steps, with no model. Each call still passes the gate.
# It runs on a schedule (see `epicctl triggers`), or on demand with `epicctl run ssh-guard`.
kind: Agent
name: ssh-guard
description: Proposes a block for each address with 20 or more failed logins.
tools: [logs.failed_logins, firewall.list_blocked, firewall.block_ip]
triggers:
  - cron: "*/15 * * * *"
steps:
  - id: attackers
    call: logs.failed_logins
  - id: blocked
    call: firewall.list_blocked
  - for_each: steps.attackers.filter(a, a.count >= 20 && !(a.ip in steps.blocked))
    call: firewall.block_ip
    with: {ip: "{{ item.ip }}"}
