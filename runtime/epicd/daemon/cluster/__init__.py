"""What a daemon adds as one node of several. It needs the `cluster` extra, so it is imported on first use."""
