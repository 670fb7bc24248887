"""Handing a task to another agent, in this daemon or over A2A."""
