"""Providers: one wire dialect a file, over shared framing, error reading and call assembly."""
