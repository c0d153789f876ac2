-- `urgency` is a row's place in the review queue, from 0, or NULL if it is not in it.
ALTER TABLE tool_calls ADD COLUMN urgency INTEGER GENERATED ALWAYS AS (
    CASE WHEN reviewed = 1 THEN NULL WHEN reported = 1 THEN 0 WHEN flagged = 1 THEN 1
    WHEN state IN ('failed', 'denied') THEN 2 WHEN state NOT IN ('running', 'waiting', 'approved') THEN 3 END
) STORED;
ALTER TABLE exchanges ADD COLUMN urgency INTEGER GENERATED ALWAYS AS (
    CASE WHEN reviewed = 1 THEN NULL WHEN reported = 1 THEN 0 WHEN flagged = 1 OR watched <> '' THEN 1 END
) STORED;

-- They hold all that decides who may see an item, so that passing over the others reads no rows.
CREATE INDEX tool_calls_in_queue ON tool_calls (guild_id, urgency, id, channel_id, private, member_id, conversation_id)
WHERE urgency IS NOT NULL;
CREATE INDEX exchanges_in_queue ON exchanges (guild_id, urgency, id, channel_id, private, member_id, conversation_id)
WHERE urgency IS NOT NULL;

-- Full-text search of questions and replies, as that of tool calls.
ALTER TABLE exchanges ADD COLUMN words TSVECTOR GENERATED ALWAYS AS (
    to_tsvector('simple', search_text(left(spaced, 50000) || ' ' || left(question, 30000) || ' ' || left(reply, 70000)))
) STORED;
ALTER TABLE exchanges ALTER COLUMN words SET STATISTICS 1000;
CREATE INDEX exchanges_by_word ON exchanges USING gin (words);

-- The index knows no positions, so a phrase of common Chinese characters would read every row that has them all.
CREATE FUNCTION pairs_in(spaced TEXT) RETURNS TEXT[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN spaced <> '' THEN ARRAY(
    SELECT DISTINCT one || next FROM (
        SELECT one, lead(one) OVER () AS next FROM unnest(string_to_array(lower(search_text(spaced)), ' ')) AS one
    ) neighbours WHERE length(one) = 1 AND length(next) = 1
) END;
ALTER TABLE tool_calls ADD COLUMN pairs TEXT[] GENERATED ALWAYS AS (pairs_in(left(spaced, 50000))) STORED;
ALTER TABLE exchanges ADD COLUMN pairs TEXT[] GENERATED ALWAYS AS (pairs_in(left(spaced, 50000))) STORED;
ALTER TABLE tool_calls ALTER COLUMN pairs SET STATISTICS 1000;
ALTER TABLE exchanges ALTER COLUMN pairs SET STATISTICS 1000;
CREATE INDEX tool_calls_by_pair ON tool_calls USING gin (pairs) WHERE pairs IS NOT NULL;
CREATE INDEX exchanges_by_pair ON exchanges USING gin (pairs) WHERE pairs IS NOT NULL;
