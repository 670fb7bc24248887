"""Slot filling: a tool's parameters as slots, and the values in a request that may fill them."""
