-- `for_review` is set for a question whose answer has to be a draft, and `draft` for a turn until staff have sent it.
ALTER TABLE messages ADD COLUMN for_review INTEGER NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN draft INTEGER NOT NULL DEFAULT 0;
CREATE INDEX exchanges_with_open_drafts ON exchanges (conversation_id) WHERE draft IN ('writing', 'waiting');
