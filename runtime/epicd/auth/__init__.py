"""Tokens, and the record of refused requests."""
