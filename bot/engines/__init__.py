"""Database engines: connections, migrations, locks and full-text search."""
