"""Lets an owner watch the bot, through logs, a health check and metrics."""
