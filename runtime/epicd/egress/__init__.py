"""Requests to models and agents outside the daemon: disclosure, budgets and auditing."""
