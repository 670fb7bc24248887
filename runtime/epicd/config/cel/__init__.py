"""What epicd adds to the CEL library: functions, error messages, and a check of optional values."""
