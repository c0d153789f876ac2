-- Conversations and their history. Every id is a snowflake, so it also tells the time. 0 means "none".

CREATE TABLE conversations (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    starter_id BIGINT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    private INTEGER NOT NULL,
    owned INTEGER NOT NULL,
    pending_title TEXT NOT NULL,
    last_asker_id BIGINT NOT NULL DEFAULT 0,
    reset_at BIGINT NOT NULL DEFAULT 0,
    trimmed_until BIGINT NOT NULL DEFAULT 0,
    summary_until BIGINT NOT NULL DEFAULT 0,
    summary TEXT NOT NULL DEFAULT '',
    summary_announced INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 0,
    active_at BIGINT NOT NULL
);
CREATE INDEX conversations_by_guild ON conversations (guild_id, channel_id);

-- A deleted message stays as an empty row with `gone` set, so that a replayed event cannot bring it back.
CREATE TABLE messages (
    id BIGINT PRIMARY KEY,
    conversation_id BIGINT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    turn_id BIGINT NOT NULL DEFAULT 0,
    author_id BIGINT NOT NULL,
    author_name TEXT NOT NULL,
    author_roles TEXT NOT NULL,
    text TEXT NOT NULL,
    asks INTEGER NOT NULL,
    gone INTEGER NOT NULL DEFAULT 0,
    quote_id BIGINT NOT NULL,
    quote_author_id BIGINT NOT NULL,
    quote TEXT NOT NULL
);
CREATE INDEX messages_in_order ON messages (conversation_id, turn_id, id);
CREATE INDEX messages_by_author ON messages (author_id);
CREATE INDEX messages_by_quote ON messages (quote_id) WHERE quote_id <> 0;
CREATE INDEX messages_unanswered ON messages (conversation_id, id) WHERE turn_id = 0 AND asks = 1;

CREATE TABLE attachments (
    message_id BIGINT NOT NULL REFERENCES messages (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    id BIGINT NOT NULL,
    name TEXT NOT NULL,
    problem TEXT NOT NULL,
    media_type TEXT NOT NULL,
    text TEXT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (message_id, position)
);

-- `parts` is a JSON list. A tool call stands in it as the id of its row in tool_calls.
CREATE TABLE turns (
    id BIGINT PRIMARY KEY,
    conversation_id BIGINT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    question_id BIGINT NOT NULL,
    asker_id BIGINT NOT NULL,
    asker_name TEXT NOT NULL,
    asker_roles TEXT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    provider TEXT NOT NULL,
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    delivered INTEGER NOT NULL DEFAULT 0,
    erased INTEGER NOT NULL DEFAULT 0,
    notice TEXT NOT NULL DEFAULT '',
    remarks TEXT NOT NULL DEFAULT '[]',
    thought_seconds DOUBLE PRECISION NOT NULL DEFAULT 0,
    tokens BIGINT NOT NULL DEFAULT 0,
    parts TEXT NOT NULL DEFAULT '[]'
);
CREATE INDEX turns_in_order ON turns (conversation_id, id);
CREATE INDEX turns_by_asker ON turns (asker_id);
CREATE INDEX turns_by_question ON turns (question_id);
CREATE INDEX turns_running ON turns (conversation_id) WHERE state = 'running';
CREATE INDEX turns_undelivered ON turns (id) WHERE delivered = 0;

-- The Discord messages that show a turn. `parts` lists the positions, in the turn, of what each shows.
CREATE TABLE posts (
    id BIGINT PRIMARY KEY,
    turn_id BIGINT NOT NULL REFERENCES turns (id) ON DELETE CASCADE,
    parts TEXT NOT NULL
);
CREATE INDEX posts_by_turn ON posts (turn_id);

-- No foreign key: moderators' records outlive the conversation. `query` is `arguments` made readable.
-- `card_due` is set while the public card may not yet show a change of `hidden`. store/spacing.py explains `spaced`.
CREATE TABLE tool_calls (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    conversation_id BIGINT NOT NULL,
    private INTEGER NOT NULL,
    turn_id BIGINT NOT NULL,
    member_id BIGINT NOT NULL,
    member_name TEXT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    name TEXT NOT NULL,
    call_key TEXT NOT NULL,
    by_provider INTEGER NOT NULL,
    state TEXT NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    ended_at DOUBLE PRECISION,
    decided_by BIGINT NOT NULL DEFAULT 0,
    card_id BIGINT NOT NULL DEFAULT 0,
    card_due INTEGER NOT NULL DEFAULT 0,
    hidden INTEGER NOT NULL DEFAULT 0,
    flagged INTEGER NOT NULL DEFAULT 0,
    reported INTEGER NOT NULL DEFAULT 0,
    reviewed INTEGER NOT NULL DEFAULT 0,
    arguments TEXT NOT NULL,
    query TEXT NOT NULL,
    result TEXT NOT NULL,
    spaced TEXT NOT NULL DEFAULT ''
);
CREATE INDEX tool_calls_by_turn ON tool_calls (turn_id);
CREATE INDEX tool_calls_to_redraw ON tool_calls (id) WHERE card_due = 1;
CREATE INDEX tool_calls_by_guild ON tool_calls (guild_id, id);
CREATE INDEX tool_calls_by_member ON tool_calls (member_id, id);

CREATE TABLE call_files (
    call_id BIGINT NOT NULL REFERENCES tool_calls (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    media_type TEXT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (call_id, position)
);

-- A member's agent and model for new threads.
CREATE TABLE preferences (
    guild_id BIGINT NOT NULL,
    member_id BIGINT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    PRIMARY KEY (guild_id, member_id)
);

-- Where the bot has been used. Every message up to `heard_until` has been dealt with.
CREATE TABLE channels (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    heard_until BIGINT NOT NULL
);
CREATE INDEX channels_by_guild ON channels (guild_id);

-- Nothing that the member wrote before this id may be read from Discord again.
CREATE TABLE forgotten (
    member_id BIGINT PRIMARY KEY,
    forgotten_at BIGINT NOT NULL
);

CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
