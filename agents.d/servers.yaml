# yaml-language-server: $schema=../schemas/epicd.schema.json
# MCP servers. These two ship with epicd, so that this folder works as it is.
kind: Server
name: logs
# With AUTH_LOG unset it reads a synthetic sample. Try /var/log/auth.log.
command: [epicctl, sample-server, logs, "${AUTH_LOG:-}"]
read_only: [failed_logins, accepted_logins]
---
kind: Server
name: firewall
# It writes to this file, and never touches the host's firewall.
command: [epicctl, sample-server, firewall, "${STATE_DIRECTORY:-.}/blocked.txt"]
read_only: [list_blocked]

# A program gets PATH and what you declare for it, and nothing else of the daemon's environment:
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
