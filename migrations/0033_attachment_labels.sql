-- A packed Phrase, for an attachment whose name is the bot's own words and not just a file's name.
ALTER TABLE attachments ADD COLUMN label TEXT NOT NULL DEFAULT '';
