"""Provides the tools that the bot runs itself: the built-in ones, the owner's functions, and those of MCP servers."""
