-- A source with an `agent` serves only that one. The other two hold path patterns, one to a line.
ALTER TABLE sources ADD COLUMN agent TEXT NOT NULL DEFAULT '';
ALTER TABLE sources ADD COLUMN includes TEXT NOT NULL DEFAULT '';
ALTER TABLE sources ADD COLUMN excludes TEXT NOT NULL DEFAULT '';
