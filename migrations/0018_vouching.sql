-- `vouched_at` is an id from when staff last stood for a page's words. A member's later edit is left out.
-- `fingerprint` is a digest of a web page's wording, or of a post's title. Discord does not date a title, so
-- `renamed_at` is an id from when a post was found to have another.
ALTER TABLE pages ADD COLUMN vouched_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE pages ADD COLUMN fingerprint TEXT NOT NULL DEFAULT '';
ALTER TABLE pages ADD COLUMN renamed_at BIGINT NOT NULL DEFAULT 0;
UPDATE pages SET vouched_at = vouched_until WHERE vouched_until > 0;
