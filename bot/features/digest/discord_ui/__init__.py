"""This package renders the digest, and posts it in Discord."""
