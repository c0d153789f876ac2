"""This package stores what moderators search, review and decide, and what their log has yet to show."""
