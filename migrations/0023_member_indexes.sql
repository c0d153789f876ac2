-- With these, /forget reads only the member's own rows, however large the database is.
CREATE INDEX conversations_by_starter ON conversations (starter_id);
CREATE INDEX conversations_by_last_asker ON conversations (last_asker_id);
CREATE INDEX preferences_by_member ON preferences (member_id);
CREATE INDEX grants_by_member ON grants (member_id);
CREATE INDEX grants_by_granter ON grants (granted_by);
CREATE INDEX usage_by_member ON usage (member_id);
