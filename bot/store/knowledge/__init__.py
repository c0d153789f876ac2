"""This package stores the knowledge: its sources, their pages and passages, and the search terms and vectors."""
