# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: Agent
name: host
description: Answers questions about this host, and restarts a service after approval.
tools: ["host.*", units.restart_unit]
