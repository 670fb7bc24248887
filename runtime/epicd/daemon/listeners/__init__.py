"""The control socket and the TCP ports, and the identity of their callers."""
