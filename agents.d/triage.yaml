# yaml-language-server: $schema=../schemas/epicd.schema.json
# An agent that takes natural-language requests:
#   epicctl run triage "Which addresses have failed logins?"
kind: Agent
name: triage
description: Looks into SSH logins and manages the block list.
tools: ["logs.*", "firewall.*"]  # the tools that it may call; the policy still decides each call
persona: analyst
# Without a generator the answer is assembled locally, and nothing leaves the host.
# generator:
#   provider: openai
#   model: gpt-4.1
#   api_key: "${OPENAI_API_KEY}"
# disclosure: pseudonymized  # `epicctl runs disclosure ID` prints what was sent
# budget: {run: 0.25, day: 5}
---
# The style of a generator's answers.
kind: Persona
name: analyst
tone: terse
domain: cybersecurity
prompt: You brief the on-call engineer.
constraints: [Say only what the evidence shows.]
