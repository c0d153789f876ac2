-- `stored_at` is an id of the bot's own clock: a conversation from before the gateway's session may have changed unheard.
-- `looked_at` is when Discord last said that the thread still exists.
ALTER TABLE conversations ADD COLUMN stored_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN looked_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN lacks_past INTEGER NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN invites_starter INTEGER NOT NULL DEFAULT 0;

-- The webhook's message that stands for this one, which a proxy such as PluralKit has deleted.
ALTER TABLE messages ADD COLUMN copy_id BIGINT NOT NULL DEFAULT 0;
CREATE INDEX messages_by_copy ON messages (copy_id) WHERE copy_id <> 0;

-- What the bot has yet to say about a message, other than an answer. `id` is that message's.
CREATE TABLE notices (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    text TEXT NOT NULL,
    replies INTEGER NOT NULL
);

-- Posts that nothing stored can redraw any more, but that must not stay as they are.
CREATE TABLE leftovers (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    chore TEXT NOT NULL
);
