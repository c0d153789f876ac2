"""Reads forums, pins and single messages for the knowledge."""
