"""The SQL, written once for every engine. Run these functions through `Database.read` or `Database.write`."""
