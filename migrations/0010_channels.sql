-- A server's own agents, each a layer over one of the owner's.
CREATE TABLE layers (
    guild_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    base TEXT NOT NULL,
    description TEXT NOT NULL,
    model TEXT NOT NULL,
    role_id BIGINT NOT NULL,
    instructions TEXT NOT NULL,
    PRIMARY KEY (guild_id, name)
);

-- A layer, as JSON, while the form for its instructions is open.
CREATE TABLE drafts (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    layer TEXT NOT NULL
);

-- A choice that is made in a channel with an agent of its own holds only there. The others have the channel 0.
CREATE TABLE channel_preferences (
    guild_id BIGINT NOT NULL,
    member_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    PRIMARY KEY (guild_id, member_id, channel_id)
);
INSERT INTO channel_preferences SELECT guild_id, member_id, 0, agent, model FROM preferences;
DROP TABLE preferences;
ALTER TABLE channel_preferences RENAME TO preferences;

ALTER TABLE conversations ADD COLUMN category_id BIGINT NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN former_agent TEXT NOT NULL DEFAULT '';
ALTER TABLE conversations ADD COLUMN unasked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN handover TEXT NOT NULL DEFAULT '';
ALTER TABLE conversations ADD COLUMN resumed_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN calls_bot INTEGER NOT NULL DEFAULT 0;

-- What became of a thread in a help channel. It names nobody, and so outlives the thread. Each `_at` is an id.
-- `tagged` is set while the post has the solved tag, and `buttons_on` is the post that offers Solved.
CREATE TABLE cases (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    answered INTEGER NOT NULL DEFAULT 0,
    called_at BIGINT NOT NULL DEFAULT 0,
    replied_at BIGINT NOT NULL DEFAULT 0,
    solved_at BIGINT NOT NULL DEFAULT 0,
    tagged INTEGER NOT NULL DEFAULT 0,
    buttons_on BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX cases_by_guild ON cases (guild_id, id);

-- A notice of the core's is a phrase with values. One of the kind 'reply' or 'plain' is already marked up.
ALTER TABLE notices ADD COLUMN kind TEXT NOT NULL DEFAULT 'plain';
ALTER TABLE notices ADD COLUMN text_values TEXT NOT NULL DEFAULT '{}';
UPDATE notices SET kind = 'reply' WHERE replies = 1;
ALTER TABLE notices DROP COLUMN replies;
