"""This package holds the parts of reading that talk to Discord."""
