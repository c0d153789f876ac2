"""This package lets staff put an answer right, in its thread and for everyone who asks the like."""
