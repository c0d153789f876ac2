"""This package implements the `threadwise` command line and its subcommands."""
