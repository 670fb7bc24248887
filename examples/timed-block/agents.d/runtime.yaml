kind: Runtime
webhooks: {listen: "${WEBHOOKS_LISTEN:-127.0.0.1:9465}"}
