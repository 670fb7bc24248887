# yaml-language-server: $schema=../schemas/epicd.schema.json
# Daemon settings. Like every file here, this one is reloaded when you save it.
kind: Runtime
orchestrator:
  provider: llama.cpp
  # The default, unless EPICD_MODEL names another. docs/how-to/models.md compares models, and so can `epicctl eval`.
  # model: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
# Or a server on this host: orchestrator: {provider: ollama, model: "qwen3:4b"}

# The daemon opens no TCP port unless you ask for one.
# metrics: {listen: "127.0.0.1:9464"}

# Without roles, only root and the daemon's own user may connect. With roles, only those named here may.
# roles:
#   admin: {users: [root]}
#   operator: {groups: [secops]}
#   viewer: {groups: [auditors]}

# audit:
#   syslog: tcp://127.0.0.1:514
#   max_age: 400d

# Notify people when a call needs approval, a run fails or an outcome is unknown.
# notifications:
#   - {name: secops, webhook: "${SLACK_WEBHOOK_URL}"}

# Runs are kept forever by default. The audit log has its own limits, above.
# retention: {results: 30d, runs: 400d}
