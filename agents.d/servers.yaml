# yaml-language-server: $schema=../schemas/epicd.schema.json
# MCP servers. These two ship with epicd, so this folder works unchanged.
kind: Server
name: logs
# Reads a synthetic sample if AUTH_LOG is unset. Try /var/log/auth.log.
command: [epicctl, sample-server, logs, "${AUTH_LOG:-}"]
read_only: [failed_logins, accepted_logins]
---
kind: Server
name: firewall
# Writes to this file, and never touches the host's firewall.
command: [epicctl, sample-server, firewall, "${STATE_DIRECTORY:-.}/blocked.txt"]
read_only: [list_blocked]
idempotent: [block_ip, unblock_ip]
undo: {block_ip: {call: unblock_ip}}  # so that "block 203.0.113.9 for an hour" ends by itself

# A stdio server gets PATH and its `env`, and nothing else from the daemon's environment:
# ---
# kind: Server
# name: tickets
# command: [tickets-mcp, --project, SEC]
# env: {TICKETS_TOKEN: "${TICKETS_TOKEN}"}

# A remote server, over streamable HTTP:
# ---
# kind: Server
# name: siem
# url: https://siem.example.com/mcp
# auth: {type: bearer, token: "${credential:siem-token}"}
# timeout: 60s
