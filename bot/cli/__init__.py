"""The `threadwise` command."""
