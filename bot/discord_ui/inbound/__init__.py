"""This package passes members' messages, edits and deletions to the core, whether seen live or found later."""
