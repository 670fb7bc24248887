"""A result, a file or a log as rows, and read-only queries over them."""
