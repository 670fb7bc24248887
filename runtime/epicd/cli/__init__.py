"""The `epicctl` command-line client."""
