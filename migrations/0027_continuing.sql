-- A reply that hit the model's length limit has a button that continues it.
ALTER TABLE turns ADD COLUMN may_continue INTEGER NOT NULL DEFAULT 0;
