"""This package holds all the SQL, written once for every engine.

Run its functions through `Database.read` or `Database.write`.
"""
