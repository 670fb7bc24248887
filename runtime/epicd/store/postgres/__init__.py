"""The PostgreSQL store. Imported on first use, because it needs the `cluster` extra."""
