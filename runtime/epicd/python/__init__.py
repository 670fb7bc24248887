"""The Python client and the embedded runtime. `epicd` exports their public names."""
