"""This package runs parts of the bot inside a test's own process. Unlike `rig`, it imports `bot`."""
