"""Decides what of a conversation a model is sent."""
