"""Host commands: checking them, and turning a call into an argv."""
