"""This package defines the values and protocols that every other package shares. Nothing here does I/O."""
