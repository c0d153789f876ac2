"""This package sends a prompt to a model, and builds up the turn from the events of the response."""
