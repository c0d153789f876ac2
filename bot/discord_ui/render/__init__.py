"""This package renders turns and records as Discord messages. Nothing here does I/O."""
