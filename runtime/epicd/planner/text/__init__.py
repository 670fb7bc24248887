"""Parses a request's words, numbers, dates, names and clauses, without a model."""
