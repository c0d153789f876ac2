-- A right answer that staff gave in place of a reply. It outlives that reply, so `turn_id` is no foreign key.
-- `staff_wording` is what of `question` is not the asker's. `source_id` is 0 if it never became knowledge.
-- `post_id` is 0 until its post is out, and -1 if Discord has refused that.
CREATE TABLE corrections (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    conversation_id BIGINT NOT NULL,
    shown_in BIGINT NOT NULL,
    turn_id BIGINT NOT NULL UNIQUE,
    reply_id BIGINT NOT NULL,
    question_id BIGINT NOT NULL,
    asker_id BIGINT NOT NULL,
    author_id BIGINT NOT NULL,
    question TEXT NOT NULL,
    staff_wording TEXT NOT NULL,
    answer TEXT NOT NULL,
    source_id BIGINT NOT NULL,
    post_id BIGINT NOT NULL
);
CREATE INDEX corrections_by_conversation ON corrections (conversation_id);
CREATE INDEX corrections_by_question ON corrections (question_id);
CREATE INDEX corrections_by_post ON corrections (post_id);
CREATE INDEX corrections_by_asker ON corrections (asker_id);
CREATE INDEX corrections_by_author ON corrections (author_id);

ALTER TABLE turns ADD COLUMN corrected INTEGER NOT NULL DEFAULT 0;
