"""The Discord front end: what it hears, what it shows, and how that gets there."""
