"""Indexes and searches knowledge bases, and gives their passages to runs."""
