-- A packed Phrase that a card shows in place of a result which the bot has written for the model.
ALTER TABLE tool_calls ADD COLUMN caption TEXT NOT NULL DEFAULT '';
