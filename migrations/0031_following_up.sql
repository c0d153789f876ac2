-- An answer that failed stays counted after a retry has replaced its turn.
ALTER TABLE exchanges ADD COLUMN failed INTEGER NOT NULL DEFAULT 0;
UPDATE exchanges SET failed = 1 WHERE id IN (SELECT id FROM turns WHERE state IN ('failed', 'interrupted'));

-- A weekly digest in the log channel, for as long as it quotes the questions of `turn_ids`. `checksum` shows whether
-- those have changed, and `without_quotes` is the embed that then takes its place.
CREATE TABLE quoting_digests (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    turn_ids TEXT NOT NULL,
    checksum BIGINT NOT NULL,
    without_quotes TEXT NOT NULL
);
