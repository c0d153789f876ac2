"""Sends a prompt to a model, and builds up the turn from its answer."""
