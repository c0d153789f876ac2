-- Times in `due_at` are Unix times. No foreign keys: a reminder outlives the history that it was set in.

-- `shown_in` is where the member is pinged: a thread of `channel_id`, or that channel itself.
CREATE TABLE reminders (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    shown_in BIGINT NOT NULL,
    member_id BIGINT NOT NULL,
    turn_id BIGINT NOT NULL,
    question_id BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX reminders_by_time ON reminders (due_at);
CREATE INDEX reminders_by_member ON reminders (member_id, guild_id);

-- A member's zone holds in every server. `guild_id` is where they set it, so that it goes with their data there.
CREATE TABLE time_zones (
    member_id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    zone TEXT NOT NULL
);

-- The `run_` columns describe the run whose outcome is not known yet, and are 0 if there is none.
CREATE TABLE schedules (
    id BIGINT PRIMARY KEY,
    guild_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    member_id BIGINT NOT NULL,
    channel_id BIGINT NOT NULL,
    timing TEXT NOT NULL,
    zone TEXT NOT NULL,
    agent TEXT NOT NULL,
    prompt TEXT NOT NULL,
    due_at BIGINT NOT NULL,
    failures INTEGER NOT NULL,
    run_id BIGINT NOT NULL DEFAULT 0,
    run_due_at BIGINT NOT NULL DEFAULT 0,
    run_thread_id BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX schedules_by_guild ON schedules (guild_id);
CREATE INDEX schedules_by_member ON schedules (member_id);
