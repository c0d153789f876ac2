-- What each server has decided, and what its moderators have done.

-- `rules` is a JSON object. The log channel is repeated beside it for the queries that fill log_entries.
CREATE TABLE servers (
    guild_id BIGINT PRIMARY KEY,
    log_channel_id BIGINT NOT NULL,
    rules TEXT NOT NULL
);

CREATE TABLE suspensions (
    guild_id BIGINT NOT NULL,
    member_id BIGINT NOT NULL,
    suspended_by BIGINT NOT NULL,
    ends_at DOUBLE PRECISION,
    PRIMARY KEY (guild_id, member_id)
);

-- `day` counts UTC days from 1970.
CREATE TABLE usage (
    guild_id BIGINT NOT NULL,
    day INTEGER NOT NULL,
    member_id BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (guild_id, day, member_id)
);

CREATE TABLE reviews (
    id BIGINT PRIMARY KEY,
    call_id BIGINT NOT NULL REFERENCES tool_calls (id) ON DELETE CASCADE,
    member_id BIGINT NOT NULL,
    action TEXT NOT NULL,
    note TEXT NOT NULL
);
CREATE INDEX reviews_by_call ON reviews (call_id);

-- A call's entry in the log channel. It is due while `shown` is behind `version`.
-- `alert` is the version that has to be posted afresh, for attention, and not as an edit.
CREATE TABLE log_entries (
    call_id BIGINT PRIMARY KEY REFERENCES tool_calls (id) ON DELETE CASCADE,
    guild_id BIGINT NOT NULL,
    version INTEGER NOT NULL DEFAULT 1,
    shown INTEGER NOT NULL DEFAULT 0,
    alert INTEGER NOT NULL DEFAULT 0,
    channel_id BIGINT NOT NULL DEFAULT 0,
    message_id BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX log_entries_due ON log_entries (guild_id, call_id) WHERE shown < version;
