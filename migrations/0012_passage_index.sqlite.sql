-- Ranks passages by BM25. It holds no text of its own.
CREATE VIRTUAL TABLE passage_index USING fts5 (
    heading, text, content = '', tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
);
CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
    INSERT INTO passage_index (rowid, heading, text)
    VALUES (new.id, new.heading_terms, coalesce(nullif(new.terms, ''), new.text));
END;
CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
    INSERT INTO passage_index (passage_index, rowid, heading, text)
    VALUES ('delete', old.id, old.heading_terms, coalesce(nullif(old.terms, ''), old.text));
END;
