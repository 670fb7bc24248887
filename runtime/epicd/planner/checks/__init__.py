"""Checks on every planned call: the sources of its arguments, their support in the request, and any doubts."""
