-- The bot's own logins to MCP servers. The keys and values are those of the SDK's OAuth client.
-- `expires_at` is a Unix time, or 0 for a value that holds until it is replaced.
CREATE TABLE logins (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
