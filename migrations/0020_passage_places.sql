-- Where a passage stands in its page: the id of its section, for citations, and its place in the order, from 0.
-- These two may change while its words stay.
ALTER TABLE passages ADD COLUMN anchor TEXT NOT NULL DEFAULT '';
ALTER TABLE passages ADD COLUMN position BIGINT NOT NULL DEFAULT 0;
