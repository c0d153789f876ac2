"""This package is the Discord front end: it receives events and commands, renders replies, and delivers them."""
