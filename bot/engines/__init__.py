"""This package implements the database on SQLite and PostgreSQL: connections, migrations, locks and search."""
