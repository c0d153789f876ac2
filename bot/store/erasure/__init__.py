"""This package deletes stored data: with its message or thread, on a member's request, or when it is too old."""
