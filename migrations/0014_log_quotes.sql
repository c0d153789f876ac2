-- A change of permissions looks through the entries that quote.
CREATE INDEX log_entries_quoting ON log_entries (guild_id) WHERE quotes = 1;
