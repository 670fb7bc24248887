"""Where requests come in: the control socket and the TCP ports, and who is calling on each."""
