-- A source's words are stemmed in its `language`, and `stemmed` names the language and the revision for which every
-- passage has been. A passage's own `language` is that of its terms. Its `role` is what it does in a solved post.
ALTER TABLE sources ADD COLUMN language TEXT NOT NULL DEFAULT '';
ALTER TABLE sources ADD COLUMN stemmed TEXT NOT NULL DEFAULT '';
ALTER TABLE passages ADD COLUMN role TEXT NOT NULL DEFAULT '';
ALTER TABLE passages ADD COLUMN language TEXT NOT NULL DEFAULT '';

CREATE TRIGGER passage_stemmed AFTER UPDATE OF heading_terms, terms ON passages BEGIN
    INSERT INTO passage_index (passage_index, rowid, heading, text)
    VALUES ('delete', old.id, old.heading_terms, coalesce(nullif(old.terms, ''), old.text));
    INSERT INTO passage_index (rowid, heading, text)
    VALUES (new.id, new.heading_terms, coalesce(nullif(new.terms, ''), new.text));
END;
