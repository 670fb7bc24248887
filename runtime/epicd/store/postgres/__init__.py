"""The store of a cluster. It needs the `cluster` extra, so it is imported on first use."""
