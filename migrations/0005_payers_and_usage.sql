-- Who pays for a turn, if that is not its asker: the member who had it tried again.
ALTER TABLE turns ADD COLUMN payer_id BIGINT NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN payer_roles TEXT NOT NULL DEFAULT '';
CREATE INDEX turns_by_payer ON turns (payer_id) WHERE payer_id <> 0;

-- `tokens` by model and kind, as a JSON object. It is empty for a turn of which only the total is known.
ALTER TABLE turns ADD COLUMN usage TEXT NOT NULL DEFAULT '{}';

-- With values, `notice` is a template for them. Older rows have Discord's markup for a time in its place.
ALTER TABLE turns ADD COLUMN notice_values TEXT NOT NULL DEFAULT '{}';
UPDATE turns
SET notice_values = '{"when": {"relative": true, "at": ' || substr(notice, length(notice) - 13, 10) || '}}',
    notice = substr(notice, 1, length(notice) - 17) || '{when}.'
WHERE notice LIKE 'Your daily token budget is used up. It resets <t:__________:R>.'
    OR notice LIKE 'This server''s daily token budget is used up. It resets <t:__________:R>.';

-- `day` counts UTC days from 1970. `tokens` is the sum of the four kinds, except in rows with no provider, of which
-- only the total is known. `estimated` is how many of them no provider has reported.
CREATE TABLE usage_by_model (
    guild_id BIGINT NOT NULL,
    day INTEGER NOT NULL,
    member_id BIGINT NOT NULL,
    provider TEXT NOT NULL DEFAULT '',
    model TEXT NOT NULL DEFAULT '',
    tokens BIGINT NOT NULL,
    input BIGINT NOT NULL DEFAULT 0,
    cache_read BIGINT NOT NULL DEFAULT 0,
    cache_write BIGINT NOT NULL DEFAULT 0,
    output BIGINT NOT NULL DEFAULT 0,
    estimated BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (guild_id, day, member_id, provider, model)
);
INSERT INTO usage_by_model (guild_id, day, member_id, tokens) SELECT guild_id, day, member_id, tokens FROM usage;
DROP TABLE usage;
ALTER TABLE usage_by_model RENAME TO usage;
