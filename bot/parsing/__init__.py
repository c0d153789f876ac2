"""Reads untrusted files and pages in a worker process, which a time limit can stop, and converts LaTeX."""
