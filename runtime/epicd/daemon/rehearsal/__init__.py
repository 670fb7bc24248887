"""`epicctl test`: the daemon's own services, with mocked servers and people, on a virtual clock."""
