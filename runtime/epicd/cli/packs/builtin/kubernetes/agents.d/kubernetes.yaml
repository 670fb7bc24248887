# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: Agent
name: kubernetes
description: Answers questions about the cluster, and restarts, scales or cordons after approval.
tools: ["kubectl.*"]
