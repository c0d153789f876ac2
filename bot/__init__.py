"""Threadwise: AI agents in Discord threads."""
