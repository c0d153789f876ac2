-- `assumed` is what counts against a money limit for spending of unknown price, in millionths of a dollar. `paid` is
-- how many of the tokens were not free. Both start at 0, so what was spent before this migration uses up no limit.
ALTER TABLE usage ADD COLUMN assumed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE usage ADD COLUMN paid BIGINT NOT NULL DEFAULT 0;
ALTER TABLE spending ADD COLUMN assumed BIGINT NOT NULL DEFAULT 0;
