"""Decides who may ask, which agents there are, and what may be spent."""
