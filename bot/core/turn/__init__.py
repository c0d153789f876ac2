"""Runs turns: one at a time in each conversation, in rounds of a request and its tool calls."""
