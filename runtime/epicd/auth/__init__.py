"""Tokens, people from an identity provider, and the record of refused requests."""
