-- A conversation's questions with ids below `in_channel_until` are answered in its channel, and not in its thread.
ALTER TABLE conversations ADD COLUMN in_channel_until BIGINT NOT NULL DEFAULT 0;

-- `in_channel` is set on what stands in such a channel. The moderators' records outlive their conversation.
ALTER TABLE messages ADD COLUMN in_channel INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tool_calls ADD COLUMN in_channel INTEGER NOT NULL DEFAULT 0;
ALTER TABLE exchanges ADD COLUMN in_channel INTEGER NOT NULL DEFAULT 0;
