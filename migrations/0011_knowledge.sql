-- Where knowledge comes from. The owner's sources have the guild 0. `counter` numbers its passages, and `revision`
-- rises with each change to them. `embedded` names the model and the revision for which every passage has a vector.
CREATE TABLE sources (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    location TEXT NOT NULL,
    link TEXT NOT NULL,
    title TEXT NOT NULL,
    channel_id BIGINT NOT NULL,
    added_at BIGINT NOT NULL,
    synced_at BIGINT NOT NULL DEFAULT 0,
    was_whole INTEGER NOT NULL DEFAULT 0,
    problem TEXT NOT NULL DEFAULT '',
    pages BIGINT NOT NULL DEFAULT 0,
    passages BIGINT NOT NULL DEFAULT 0,
    counter BIGINT NOT NULL DEFAULT 0,
    revision BIGINT NOT NULL DEFAULT 0,
    embedded TEXT NOT NULL DEFAULT ''
);
CREATE INDEX sources_by_guild ON sources (guild_id);

-- A file, a web page, a forum post or a message. A row stays without passages to remember why it has none.
-- `due` is an id, from when it was last found to need reading again.
CREATE TABLE pages (
    id BIGINT PRIMARY KEY,
    source_id BIGINT NOT NULL REFERENCES sources (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    version TEXT NOT NULL DEFAULT '',
    title TEXT NOT NULL DEFAULT '',
    url TEXT NOT NULL DEFAULT '',
    links TEXT NOT NULL DEFAULT '',
    problem TEXT NOT NULL DEFAULT '',
    read_at BIGINT NOT NULL DEFAULT 0,
    vouched_until BIGINT NOT NULL DEFAULT 0,
    announced INTEGER NOT NULL DEFAULT 0,
    due BIGINT NOT NULL DEFAULT 0,
    excluded INTEGER NOT NULL DEFAULT 0,
    UNIQUE (source_id, key)
);
CREATE INDEX pages_due ON pages (source_id) WHERE due > 0;

-- Whose words a page from Discord holds.
CREATE TABLE page_messages (
    page_id BIGINT NOT NULL REFERENCES pages (id) ON DELETE CASCADE,
    message_id BIGINT NOT NULL,
    author_id BIGINT NOT NULL,
    PRIMARY KEY (page_id, message_id)
);
CREATE INDEX page_messages_by_message ON page_messages (message_id);
CREATE INDEX page_messages_by_author ON page_messages (author_id);

-- A passage never changes, and its id begins with its source's. `terms` is empty where the text is indexed as it is.
CREATE TABLE passages (
    id BIGINT PRIMARY KEY,
    page_id BIGINT NOT NULL REFERENCES pages (id) ON DELETE CASCADE,
    heading TEXT NOT NULL,
    text TEXT NOT NULL,
    heading_terms TEXT NOT NULL,
    terms TEXT NOT NULL
);
CREATE INDEX passages_by_page ON passages (page_id);

-- `signs` has a bit for each dimension, and `data` a signed byte.
CREATE TABLE vectors (
    id BIGINT PRIMARY KEY REFERENCES passages (id) ON DELETE CASCADE,
    model TEXT NOT NULL,
    signs BYTEA NOT NULL,
    norm DOUBLE PRECISION NOT NULL,
    data BYTEA NOT NULL
);

-- A turn keeps only the ids of what it was given, so nothing that leaves the knowledge stays in a history.
ALTER TABLE turns ADD COLUMN lookups TEXT NOT NULL DEFAULT '[]';
ALTER TABLE exchanges ADD COLUMN uncited INTEGER NOT NULL DEFAULT 0;
CREATE INDEX exchanges_uncited ON exchanges (guild_id, id) WHERE uncited = 1;
