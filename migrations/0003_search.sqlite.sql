-- Full-text search of tool calls. The other filters of a search are indexed too, as words in `tags`, so that any
-- combination is one walk through this index. store/audit.py spells the same tags.

ALTER TABLE tool_calls ADD COLUMN tags TEXT GENERATED ALWAYS AS (
    'g' || guild_id || ' c' || channel_id || ' m' || member_id || ' t' || hex(name) || ' is' || state
    || CASE WHEN flagged THEN ' isflagged' ELSE '' END
    || CASE WHEN reported THEN ' isreported' ELSE '' END
    || CASE WHEN hidden THEN ' ishidden' ELSE '' END
    || CASE WHEN reviewed THEN ' isreviewed' ELSE ' isunreviewed' END
) VIRTUAL;

CREATE VIRTUAL TABLE call_index USING fts5 (
    query, result, spaced, tags,
    content = 'tool_calls', content_rowid = 'id', tokenize = 'unicode61 remove_diacritics 2'
);

CREATE TRIGGER call_added AFTER INSERT ON tool_calls BEGIN
    INSERT INTO call_index (rowid, query, result, spaced, tags)
    VALUES (new.id, new.query, new.result, new.spaced, new.tags);
END;

CREATE TRIGGER call_removed AFTER DELETE ON tool_calls BEGIN
    INSERT INTO call_index (call_index, rowid, query, result, spaced, tags)
    VALUES ('delete', old.id, old.query, old.result, old.spaced, old.tags);
END;

CREATE TRIGGER call_changed AFTER UPDATE ON tool_calls
WHEN old.query <> new.query OR old.result <> new.result OR old.tags <> new.tags BEGIN
    INSERT INTO call_index (call_index, rowid, query, result, spaced, tags)
    VALUES ('delete', old.id, old.query, old.result, old.spaced, old.tags);
    INSERT INTO call_index (rowid, query, result, spaced, tags)
    VALUES (new.id, new.query, new.result, new.spaced, new.tags);
END;

INSERT INTO call_index (call_index) VALUES ('rebuild');
