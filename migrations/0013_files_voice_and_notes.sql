-- `spoken` marks a recording's words. `whole` holds, as JSON by name, what tools get where `text` is not all of it.
ALTER TABLE attachments ADD COLUMN spoken INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attachments ADD COLUMN whole TEXT NOT NULL DEFAULT '';
CREATE INDEX attachments_spoken ON attachments (id) WHERE spoken = 1;

ALTER TABLE call_files ADD COLUMN description TEXT NOT NULL DEFAULT '';

-- A `personal` call's arguments are one member's note. Of an older call it is not known whether it has `begun`.
ALTER TABLE tool_calls ADD COLUMN personal INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tool_calls ADD COLUMN begun INTEGER NOT NULL DEFAULT 1;

-- What agents remember of a member. `thread_id` is set if it was made in a private thread.
CREATE TABLE notes (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    member_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    thread_id BIGINT NOT NULL,
    call_id BIGINT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX notes_by_member ON notes (member_id, guild_id);

-- The notes that a turn's requests held, which its provider's data may repeat.
ALTER TABLE turns ADD COLUMN note_ids TEXT NOT NULL DEFAULT '';
