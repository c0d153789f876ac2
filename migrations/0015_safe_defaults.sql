-- Whether each server is served while ALLOWED_GUILDS is unset, and why. domain/guilds.py has the verdicts.
CREATE TABLE verdicts (
    guild_id BIGINT PRIMARY KEY,
    verdict TEXT NOT NULL
);
INSERT INTO verdicts
SELECT guild_id, 'history' FROM (SELECT guild_id FROM conversations UNION SELECT guild_id FROM sources) used
WHERE guild_id > 0;

-- The servers that have lately removed the bot. `id` tells when. Their knowledge waits for a new invite.
CREATE TABLE departures (
    guild_id BIGINT PRIMARY KEY,
    id BIGINT NOT NULL
);

-- `used_at` is an id from when a request last held the note.
ALTER TABLE notes ADD COLUMN used_at BIGINT NOT NULL DEFAULT 0;
UPDATE notes SET used_at = (SELECT coalesce(max(id), 0) FROM turns WHERE asker_id = member_id AND note_ids <> '');

-- `replaces` is the turn that a retry takes the place of once it has succeeded. One that has failed keeps it.
-- `at_provider` is set while a provider that runs tools of its own may be working on the turn.
ALTER TABLE turns ADD COLUMN replaces BIGINT NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN at_provider INTEGER NOT NULL DEFAULT 0;
UPDATE turns SET at_provider = 1 WHERE state = 'running' AND model = '' AND attempts > 0;

-- Set on a call that waits for the member who asked, and not for a moderator.
ALTER TABLE tool_calls ADD COLUMN for_asker INTEGER NOT NULL DEFAULT 0;
