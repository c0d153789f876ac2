"""A database as the first release left it."""

from bot.engines import common, postgres, sqlite_files
from bot.engines.urls import open_database
from bot.store import usage

RELEASED_ROWS = (
    "INSERT INTO forgotten VALUES (77, 5)",
    """INSERT INTO conversations (id, guild_id, channel_id, starter_id, agent, model, private, owned, pending_title,
    active_at) VALUES (10, 8388608, 20, 1, 'agent', 'model', 0, 1, '', 10)""",
    """INSERT INTO turns (id, conversation_id, question_id, asker_id, asker_name, asker_roles, agent, model, provider,
    state, attempts, tokens, parts) VALUES (12, 10, 11, 1, 'alice', '7', 'agent', 'model', 'p', 'done', 1, 120,
    '[{"text": "So."}, {"opaque": {"a": 1}, "key": ""}, {"call": 13}, {"break": true}]')""",
    """INSERT INTO tool_calls (id, guild_id, channel_id, conversation_id, private, turn_id, member_id, member_name,
    agent, model, name, call_key, by_provider, state, started_at, arguments, query, result)
    VALUES (13, 8388608, 20, 10, 0, 12, 1, 'alice', 'agent', 'model', 'search', 'key', 0, 'done', 1.5,
    'tide times', 'tide times', 'noon')""",
    """INSERT INTO turns (id, conversation_id, question_id, asker_id, asker_name, asker_roles, agent, model, provider,
    state, attempts, notice, remarks) VALUES (14, 10, 11, 1, 'alice', '', 'agent', 'model', 'p', 'failed', 1,
    'This server''s daily token budget is used up. It resets <t:1798329600:R>.', '["a was not read: it is empty."]')""",
    """INSERT INTO messages (id, conversation_id, turn_id, author_id, author_name, author_roles, text, asks, quote_id,
    quote_author_id, quote) VALUES (11, 10, 12, 1, 'alice', '7', 'when', 1, 9, 2, 'bob: at high tide')""",
    """INSERT INTO attachments (message_id, position, id, name, problem, text, media_type, data)
    VALUES (11, 0, 5, 'n.txt', '', 'notes', '', ?)""",
    f"INSERT INTO usage VALUES (8388608, {usage.today()}, 1, 120)",
    "INSERT INTO preferences VALUES (8388608, 1, 'agent', 'large')",
    "INSERT INTO reviews VALUES (15, 13, 9, 'flag', 'look')",
    "INSERT INTO log_entries (call_id, guild_id) VALUES (13, 8388608)",
    "INSERT INTO call_files VALUES (13, 0, 'a.txt', 'text/plain', ?)",
)


async def store_as_released(url, monkeypatch):
    """A database at schema 3, with rows as release 0.1.0 wrote them."""

    async def fill(sql):
        for statement in RELEASED_ROWS:
            await sql.execute(statement, *([b"a"] if "?" in statement else []))

    def released(*given):
        return [migration for migration in common.pending_migrations(*given) if migration.version <= 3]

    with monkeypatch.context() as older:
        for engine in (sqlite_files, postgres):
            older.setattr(engine, "pending_migrations", released)
        async with open_database(url) as db:
            await db.write(fill)
