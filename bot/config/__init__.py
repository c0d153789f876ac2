"""Reads the environment, `.env` and `threadwise.toml`. Nothing is read at import."""
