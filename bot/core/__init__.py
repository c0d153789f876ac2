"""Turns, policy and the model-and-tool loop, for any front end, provider and database."""
