"""This package implements the slash commands, and the handlers of their buttons and forms."""
