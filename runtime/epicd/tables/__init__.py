"""Reads a result, a file or a log as rows, and runs read-only queries over them."""
