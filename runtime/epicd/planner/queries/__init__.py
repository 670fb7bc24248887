"""Turns words into a query over a result, to find a call's targets, check a condition or answer a question."""
