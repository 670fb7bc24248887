"""Decisions that need no I/O: tiers, rules, roles, trust, redaction and pseudonyms."""
