"""`epicd-helper`, which runs privileged commands for the daemon."""
