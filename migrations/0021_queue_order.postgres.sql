DROP INDEX tool_calls_in_queue;
DROP INDEX exchanges_in_queue;
ALTER TABLE tool_calls DROP COLUMN urgency;
ALTER TABLE exchanges DROP COLUMN urgency;

-- `reads_only` is set for a built-in tool that changes nothing, and `watched` if the call itself holds a watched text.
ALTER TABLE tool_calls ADD COLUMN reads_only INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tool_calls ADD COLUMN watched INTEGER NOT NULL DEFAULT 0;
-- Which call held a watched text was not recorded, so no earlier call of a watched exchange counts as routine.
UPDATE tool_calls SET reads_only = 1
WHERE reviewed = 0 AND by_provider = 0 AND name IN ('calculator', 'chart', 'python', 'web_fetch', 'web_search')
AND turn_id NOT IN (SELECT id FROM exchanges WHERE watched <> '');

-- `only_disliked` is set while every complaint since the last review is a thumbs down. `draft` is a DraftState.
ALTER TABLE exchanges ADD COLUMN only_disliked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE exchanges ADD COLUMN draft TEXT NOT NULL DEFAULT '';
UPDATE exchanges SET only_disliked = 1 WHERE reported = 1 AND reviewed = 0 AND 'report' <> coalesce((
    SELECT action FROM reviews WHERE subject_id = exchanges.id AND action IN ('report', 'review')
    ORDER BY id DESC LIMIT 1
), '');

-- `urgency` is a row's place in the review queue, which is the position of its QueueKind, or NULL if it is not in it.
ALTER TABLE tool_calls ADD COLUMN urgency INTEGER GENERATED ALWAYS AS (
    CASE WHEN reviewed = 1 THEN NULL WHEN reported = 1 THEN 0 WHEN flagged = 1 THEN 3
    WHEN state IN ('running', 'waiting', 'approved') THEN NULL WHEN watched = 1 THEN 4
    WHEN state IN ('failed', 'denied') THEN 5 WHEN state = 'done' AND reads_only = 1 THEN 7 ELSE 6 END
) STORED;
ALTER TABLE exchanges ADD COLUMN urgency INTEGER GENERATED ALWAYS AS (
    CASE WHEN draft = 'waiting' THEN 1 WHEN reviewed = 1 THEN NULL WHEN reported = 1 AND only_disliked = 0 THEN 0
    WHEN reported = 1 THEN 2 WHEN flagged = 1 THEN 3 WHEN watched <> '' THEN 4 END
) STORED;

-- They hold all that decides who may see an item, so that passing over the others reads no rows.
CREATE INDEX tool_calls_in_queue ON tool_calls (guild_id, urgency, id, channel_id, private, member_id, conversation_id)
WHERE urgency IS NOT NULL;
CREATE INDEX exchanges_in_queue ON exchanges (guild_id, urgency, id, channel_id, private, member_id, conversation_id)
WHERE urgency IS NOT NULL;

-- An item in the queue says how often its member has been flagged or suspended.
ALTER TABLE changes ADD COLUMN suspends INTEGER NOT NULL DEFAULT 0;
UPDATE changes SET suspends = 1 WHERE about_id <> 0 AND text LIKE 'suspended %';
CREATE INDEX changes_that_suspend ON changes (about_id) WHERE suspends = 1;
CREATE INDEX tool_calls_flagged_by_member ON tool_calls (member_id) WHERE flagged = 1;
CREATE INDEX exchanges_flagged_by_member ON exchanges (member_id) WHERE flagged = 1;
