"""The outbox of notifications, and sending it."""
