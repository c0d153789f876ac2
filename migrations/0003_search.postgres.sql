-- Full-text search of tool calls. Punctuation parts words, as it does in SQLite's index.

CREATE FUNCTION search_text(content TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(
    regexp_replace(normalize(content, NFD), '[\u0300-\u036f]', '', 'g'), '[[:punct:][:space:]]+', ' ', 'g'
);

-- A tsvector holds at most 1 MB.
ALTER TABLE tool_calls ADD COLUMN words TSVECTOR GENERATED ALWAYS AS (
    to_tsvector('simple', search_text(left(spaced, 50000) || ' ' || left(query, 30000) || ' ' || left(result, 70000)))
) STORED;

-- With fewer statistics, the planner takes an unknown word for a fairly common one, and reads every call to find it.
ALTER TABLE tool_calls ALTER COLUMN words SET STATISTICS 1000;

CREATE INDEX tool_calls_by_word ON tool_calls USING gin (words);
CREATE INDEX tool_calls_flagged ON tool_calls (guild_id, id) WHERE flagged = 1;
CREATE INDEX tool_calls_reported ON tool_calls (guild_id, id) WHERE reported = 1;
CREATE INDEX tool_calls_hidden ON tool_calls (guild_id, id) WHERE hidden = 1;
CREATE INDEX tool_calls_by_review ON tool_calls (guild_id, reviewed, id);
CREATE INDEX tool_calls_by_name ON tool_calls (guild_id, name, id);
CREATE INDEX tool_calls_by_state ON tool_calls (guild_id, state, id) WHERE state <> 'done';
