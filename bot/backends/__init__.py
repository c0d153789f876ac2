"""Talks to model providers. Each wire protocol is one `Dialect` in a file of its own.

The dialects share the HTTP client, the framing of streams, the reading of errors and the assembly of tool calls.
"""
