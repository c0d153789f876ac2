-- What moderators search and review of a turn in a server. It has the turn's id, and no foreign key, because a mark
-- outlives the thread. `question` and `reply` are copies that store/exchanges.py keeps in step, and while `pending` is
-- set they have yet to be filled in. `watched` has the watched texts that were found, one a line.
CREATE TABLE exchanges (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    conversation_id BIGINT NOT NULL,
    private INTEGER NOT NULL,
    member_id BIGINT NOT NULL,
    member_name TEXT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    pending INTEGER NOT NULL DEFAULT 0,
    edited INTEGER NOT NULL DEFAULT 0,
    erased INTEGER NOT NULL DEFAULT 0,
    hidden INTEGER NOT NULL DEFAULT 0,
    redraw_due INTEGER NOT NULL DEFAULT 0,
    flagged INTEGER NOT NULL DEFAULT 0,
    reported INTEGER NOT NULL DEFAULT 0,
    reviewed INTEGER NOT NULL DEFAULT 0,
    watched TEXT NOT NULL DEFAULT '',
    question TEXT NOT NULL DEFAULT '',
    reply TEXT NOT NULL DEFAULT '',
    spaced TEXT NOT NULL DEFAULT ''
);
INSERT INTO exchanges (id, guild_id, channel_id, conversation_id, private, member_id, member_name, agent, model, pending)
SELECT t.id, c.guild_id, c.channel_id, c.id, c.private, t.asker_id, t.asker_name, t.agent, t.model, 1
FROM turns t JOIN conversations c ON c.id = t.conversation_id WHERE c.guild_id > 0 AND t.erased = 0;
CREATE INDEX exchanges_by_guild ON exchanges (guild_id, id);
CREATE INDEX exchanges_by_member ON exchanges (member_id, id);
CREATE INDEX exchanges_by_conversation ON exchanges (conversation_id);
CREATE INDEX exchanges_pending ON exchanges (id) WHERE pending = 1;
CREATE INDEX exchanges_to_redraw ON exchanges (id) WHERE redraw_due = 1;

ALTER TABLE turns ADD COLUMN hidden INTEGER NOT NULL DEFAULT 0;

-- An erased call has lost its words, and only says who used which tool. `grantable` is set while only the server's own
-- rule holds it for approval.
ALTER TABLE tool_calls ADD COLUMN erased INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tool_calls ADD COLUMN grantable INTEGER NOT NULL DEFAULT 0;

-- Tools that a member may use in one thread without asking again.
CREATE TABLE grants (
    conversation_id BIGINT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    member_id BIGINT NOT NULL,
    tool TEXT NOT NULL,
    granted_by BIGINT NOT NULL,
    PRIMARY KEY (conversation_id, member_id, tool)
);

-- A subject is a tool call or an exchange, and in the log also a change. Their ids never coincide.
CREATE TABLE subject_reviews (
    id BIGINT PRIMARY KEY,
    subject_id BIGINT NOT NULL,
    guild_id BIGINT NOT NULL,
    member_id BIGINT NOT NULL,
    action TEXT NOT NULL,
    note TEXT NOT NULL
);
INSERT INTO subject_reviews
SELECT r.id, r.call_id, c.guild_id, r.member_id, r.action, r.note FROM reviews r JOIN tool_calls c ON c.id = r.call_id;
DROP TABLE reviews;
ALTER TABLE subject_reviews RENAME TO reviews;
CREATE INDEX reviews_by_subject ON reviews (subject_id);
CREATE INDEX reviews_by_member ON reviews (member_id);

-- An entry is due while `shown` is behind `version`. `alert` is the version that has to be posted afresh, for attention.
-- `quotes` is set if its message may hold words of a question or a reply.
CREATE TABLE subject_entries (
    subject_id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    version INTEGER NOT NULL DEFAULT 1,
    shown INTEGER NOT NULL DEFAULT 0,
    alert INTEGER NOT NULL DEFAULT 0,
    channel_id BIGINT NOT NULL DEFAULT 0,
    message_id BIGINT NOT NULL DEFAULT 0,
    quotes INTEGER NOT NULL DEFAULT 0
);
INSERT INTO subject_entries SELECT call_id, guild_id, version, shown, alert, channel_id, message_id, 0 FROM log_entries;
DROP TABLE log_entries;
ALTER TABLE subject_entries RENAME TO log_entries;
CREATE INDEX log_entries_due ON log_entries (guild_id, subject_id) WHERE shown < version;

-- What was done to a server's settings or members. `member_id` did it, and is 0 for a warning of the bot's own.
CREATE TABLE changes (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    member_id BIGINT NOT NULL,
    about_id BIGINT NOT NULL,
    text TEXT NOT NULL,
    text_values TEXT NOT NULL
);
CREATE INDEX changes_by_guild ON changes (guild_id, id);

-- Each time that a member has used something up of which they get only so many, such as pings.
CREATE TABLE occasions (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    member_id BIGINT NOT NULL,
    kind TEXT NOT NULL
);
CREATE INDEX occasions_by_member ON occasions (member_id, guild_id, kind, id);

-- Nothing that the member wrote before this id may be read from Discord again: in this server, or with NULL, in any.
-- It is `finished` once what was kept for moderators has gone too.
CREATE TABLE erasures (
    member_id BIGINT NOT NULL,
    id BIGINT NOT NULL,
    guild_id BIGINT,
    finished INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (member_id, id)
);
INSERT INTO erasures (member_id, id) SELECT member_id, forgotten_at FROM forgotten;
DROP TABLE forgotten;

-- `standing` is that of whoever gave it, at the time, or 0 if that is not known.
ALTER TABLE suspensions ADD COLUMN standing INTEGER NOT NULL DEFAULT 0;
ALTER TABLE suspensions ADD COLUMN reason TEXT NOT NULL DEFAULT '';

-- `cost` is in millionths of a dollar, and `priced` is how many of the tokens it covers.
ALTER TABLE usage ADD COLUMN cost BIGINT NOT NULL DEFAULT 0;
ALTER TABLE usage ADD COLUMN priced BIGINT NOT NULL DEFAULT 0;

-- The same sums without members, which are kept for longer.
CREATE TABLE spending (
    guild_id BIGINT NOT NULL,
    day INTEGER NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    channel_id BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    priced BIGINT NOT NULL,
    PRIMARY KEY (guild_id, day, agent, model, channel_id)
);
INSERT INTO spending SELECT guild_id, day, '', model, 0, sum(tokens), 0, 0 FROM usage GROUP BY guild_id, day, model;
