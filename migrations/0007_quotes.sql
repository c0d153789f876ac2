-- The other messages that one brings along: what it replies to, what it links to, and what stood above it.
-- `source_id` is that message's, in `channel_id`. In rows without an `author_name`, the name leads the text.
CREATE TABLE quotes (
    message_id BIGINT NOT NULL REFERENCES messages (id) ON DELETE CASCADE,
    source_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    author_id BIGINT NOT NULL,
    author_name TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (message_id, source_id)
);
CREATE INDEX quotes_by_source ON quotes (source_id);
CREATE INDEX quotes_by_author ON quotes (author_id);
CREATE INDEX quotes_by_channel ON quotes (channel_id);

INSERT INTO quotes (message_id, source_id, channel_id, kind, author_id, author_name, text)
SELECT m.id, m.quote_id, CASE WHEN m.id = c.id THEN c.channel_id ELSE c.id END, 'reply', m.quote_author_id, '', m.quote
FROM messages m JOIN conversations c ON c.id = m.conversation_id WHERE m.quote_id <> 0;

DROP INDEX messages_by_quote;
ALTER TABLE messages DROP COLUMN quote_id;
ALTER TABLE messages DROP COLUMN quote_author_id;
ALTER TABLE messages DROP COLUMN quote;

-- `quote_id` is the source_id of the quote that brought the file. `page` is set on a picture of a document's page.
-- `left_out` counts the characters that are missing from the middle of `text`.
ALTER TABLE attachments ADD COLUMN quote_id BIGINT NOT NULL DEFAULT 0;
ALTER TABLE attachments ADD COLUMN page INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attachments ADD COLUMN left_out BIGINT NOT NULL DEFAULT 0;
ALTER TABLE attachments ADD COLUMN caveat TEXT NOT NULL DEFAULT '';
