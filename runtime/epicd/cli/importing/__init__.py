"""Converts OpenAPI specifications and desktop clients' MCP server lists into epicd documents."""
