"""Words to a query over a result, for the targets of a call, a condition or a question."""
