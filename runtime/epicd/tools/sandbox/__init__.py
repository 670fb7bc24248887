"""Runs a program under bubblewrap, within limits. docs/design/sandbox.md says what holds, and by which means."""
