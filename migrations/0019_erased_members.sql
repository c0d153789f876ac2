-- Earlier erasures left the member's id in three columns. What the member has done since their erasure stays.
CREATE TEMPORARY TABLE started_by_erased AS
SELECT c.id FROM conversations c JOIN erasures e ON e.member_id = c.starter_id
WHERE (e.guild_id IS NULL OR e.guild_id = c.guild_id) AND c.id < e.id AND c.stored_at < e.id;

-- Without its starter, no later erasure could find a thread that is still named after the member's question.
INSERT INTO leftovers (id, guild_id, channel_id, chore)
SELECT id, guild_id, id, 'anonymise' FROM conversations
WHERE guild_id > 0 AND owned = 1 AND id IN (SELECT id FROM started_by_erased) AND id NOT IN (SELECT id FROM leftovers);

UPDATE conversations SET starter_id = 0, invites_starter = 0 WHERE id IN (SELECT id FROM started_by_erased);
DROP TABLE started_by_erased;

-- -1 stands for an erased member, since 0 would mean that the bot was never asked there.
UPDATE conversations SET last_asker_id = -1 WHERE EXISTS (
    SELECT 1 FROM erasures e WHERE e.member_id = conversations.last_asker_id AND e.id > conversations.active_at
    AND (e.guild_id IS NULL OR e.guild_id = conversations.guild_id)
);

-- A grant has no date, so every one goes that may be older than the erasure. Its tool then asks for approval again.
DELETE FROM grants WHERE EXISTS (
    SELECT 1 FROM erasures e JOIN conversations c ON c.id = grants.conversation_id
    WHERE e.member_id = grants.granted_by AND e.id > c.id AND (e.guild_id IS NULL OR e.guild_id = c.guild_id)
);

-- A server that left before departures were recorded is found at the next start, when Discord lists the bot's servers.
DELETE FROM layers WHERE guild_id IN (SELECT guild_id FROM departures);
DELETE FROM drafts WHERE guild_id IN (SELECT guild_id FROM departures);
