"""The MCP server: authentication, the fixed tools, and confirmation in both protocol eras."""
