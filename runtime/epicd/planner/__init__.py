"""Turns a request into tool calls: shortlist, choice of tool and arguments."""
