-- A source's words are stemmed in its `language`, and `stemmed` names the language and the revision for which every
-- passage has been. A passage's own `language` is that of its terms. Its `role` is what it does in a solved post.
ALTER TABLE sources ADD COLUMN language TEXT NOT NULL DEFAULT '';
ALTER TABLE sources ADD COLUMN stemmed TEXT NOT NULL DEFAULT '';
ALTER TABLE passages ADD COLUMN role TEXT NOT NULL DEFAULT '';
ALTER TABLE passages ADD COLUMN language TEXT NOT NULL DEFAULT '';
