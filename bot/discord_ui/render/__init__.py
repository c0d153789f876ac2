"""Pure functions from turns and records to Discord messages."""
