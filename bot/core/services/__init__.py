"""Holds the services that front ends call. Each service makes its own checks."""
