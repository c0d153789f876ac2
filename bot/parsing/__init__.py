"""Reads files from outside in a process of their own, which a time limit can really stop."""
