"""Reads the folders and sites that knowledge comes from."""
