"""Speaks A2A 1.0 and 0.3 over JSON-RPC, in which an agent keeps the history and works on each message as a task."""
