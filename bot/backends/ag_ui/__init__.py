"""Speaks AG-UI, in which an agent gets the whole history for each run and streams its text and tool calls back."""
