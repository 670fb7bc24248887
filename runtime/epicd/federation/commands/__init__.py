"""Runs host commands, in a child of the daemon or through the helper."""
