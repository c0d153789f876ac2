"""This package sends and edits the bot's Discord messages, as fast as Discord's rate limits allow."""
