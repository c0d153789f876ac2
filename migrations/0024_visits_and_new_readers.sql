-- The addresses that an unfinished crawl has dealt with, each with the one that it led to. A finished crawl has none.
CREATE TABLE visits (
    source_id BIGINT NOT NULL REFERENCES sources (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    leads_to TEXT NOT NULL,
    PRIMARY KEY (source_id, key)
);

-- The readers have changed, so the next sync reads every page again. Until then, its old passages answer.
-- An uploaded file has no version. Any other page without one is read again anyway.
UPDATE pages SET version = 'outdated ' || version
WHERE version <> '' OR source_id IN (SELECT id FROM sources WHERE kind = 'file');
