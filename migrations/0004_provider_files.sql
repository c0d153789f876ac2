-- What the provider refused of the history, as a JSON object: for each kind, the id of the last turn that goes without.
ALTER TABLE turns ADD COLUMN omitted TEXT NOT NULL DEFAULT '{}';

-- Set on the scaled copy of a picture that a provider made. Models get that copy, and members the original.
ALTER TABLE call_files ADD COLUMN for_model INTEGER NOT NULL DEFAULT 0;
