"""Choosing a skill for a run, and loading more."""
