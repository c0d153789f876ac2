"""Keeps the knowledge fresh, and searches it."""
