"""This package has the knowledge's commands, and reads forums, pins and single messages as its sources."""
