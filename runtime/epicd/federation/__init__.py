"""Remote tools: MCP servers, REST adapters and A2A agents."""
