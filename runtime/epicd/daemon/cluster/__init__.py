"""Runs a daemon as one node of a cluster. Imported on first use, because it needs the `cluster` extra."""
