-- `urgency` is a row's place in the review queue, from 0, or NULL if it is not in it.
ALTER TABLE tool_calls ADD COLUMN urgency INTEGER GENERATED ALWAYS AS (
    CASE WHEN reviewed = 1 THEN NULL WHEN reported = 1 THEN 0 WHEN flagged = 1 THEN 1
    WHEN state IN ('failed', 'denied') THEN 2 WHEN state NOT IN ('running', 'waiting', 'approved') THEN 3 END
) VIRTUAL;
ALTER TABLE exchanges ADD COLUMN urgency INTEGER GENERATED ALWAYS AS (
    CASE WHEN reviewed = 1 THEN NULL WHEN reported = 1 THEN 0 WHEN flagged = 1 OR watched <> '' THEN 1 END
) VIRTUAL;

-- They hold all that decides who may see an item, so that passing over the others reads no rows.
CREATE INDEX tool_calls_in_queue ON tool_calls (guild_id, urgency, id, channel_id, private, member_id, conversation_id)
WHERE urgency IS NOT NULL;
CREATE INDEX exchanges_in_queue ON exchanges (guild_id, urgency, id, channel_id, private, member_id, conversation_id)
WHERE urgency IS NOT NULL;

-- The shortest beginnings of words get an index of their own, since each stands for very many words.
DROP TABLE call_index;
CREATE VIRTUAL TABLE call_index USING fts5 (
    query, result, spaced, tags,
    content = 'tool_calls', content_rowid = 'id', tokenize = 'unicode61 remove_diacritics 2', prefix = '2 3 4'
);
INSERT INTO call_index (call_index) VALUES ('rebuild');
CREATE VIRTUAL TABLE call_index_terms USING fts5vocab (call_index, instance);

-- Full-text search of questions and replies, as that of tool calls.
ALTER TABLE exchanges ADD COLUMN tags TEXT GENERATED ALWAYS AS (
    'g' || guild_id || ' c' || channel_id || ' m' || member_id
) VIRTUAL;
CREATE VIRTUAL TABLE exchange_index USING fts5 (
    question, reply, spaced, tags,
    content = 'exchanges', content_rowid = 'id', tokenize = 'unicode61 remove_diacritics 2', prefix = '2 3 4'
);
CREATE TRIGGER exchange_added AFTER INSERT ON exchanges BEGIN
    INSERT INTO exchange_index (rowid, question, reply, spaced, tags)
    VALUES (new.id, new.question, new.reply, new.spaced, new.tags);
END;
CREATE TRIGGER exchange_removed AFTER DELETE ON exchanges BEGIN
    INSERT INTO exchange_index (exchange_index, rowid, question, reply, spaced, tags)
    VALUES ('delete', old.id, old.question, old.reply, old.spaced, old.tags);
END;
CREATE TRIGGER exchange_changed AFTER UPDATE ON exchanges
WHEN old.question <> new.question OR old.reply <> new.reply OR old.tags <> new.tags BEGIN
    INSERT INTO exchange_index (exchange_index, rowid, question, reply, spaced, tags)
    VALUES ('delete', old.id, old.question, old.reply, old.spaced, old.tags);
    INSERT INTO exchange_index (rowid, question, reply, spaced, tags)
    VALUES (new.id, new.question, new.reply, new.spaced, new.tags);
END;
INSERT INTO exchange_index (exchange_index) VALUES ('rebuild');
CREATE VIRTUAL TABLE exchange_index_terms USING fts5vocab (exchange_index, instance);
