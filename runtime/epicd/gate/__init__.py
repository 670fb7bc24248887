"""Judges, holds, sends and records tool calls."""
