"""This package connects to MCP servers and offers their tools.

Importing the SDK takes about a second, so only `server` and `failures` may be imported at the start. `server` loads the
other modules once it has something to connect to.
"""
