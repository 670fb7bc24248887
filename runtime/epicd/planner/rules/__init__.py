"""The rules that split a request into parts, and plan a plain request without a model."""
