"""This package stores the knowledge: its sources, their pages and passages, and what finds them."""
