"""Runs programs under bubblewrap, with resource limits."""
