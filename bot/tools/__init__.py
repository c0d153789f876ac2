"""The tools that the bot runs itself: built in, the owner's functions, and MCP servers."""
