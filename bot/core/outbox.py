"""Lets the core send notices. Each is stored with the change that it reports, and a front end delivers it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Concatenate

from bot.store.database import Database, P, Sql, T


class Outbox:
    """Runs the database writes that may add notices, and then signals the front end to look for new ones."""

    def __init__(self, db: Database) -> None:
        self.has_news = asyncio.Event()
        self._db = db

    async def write(self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs) -> T:
        """Run a write that may add notices."""
        try:
            return await self._db.write(query, *args, **kw)
        finally:
            self.has_news.set()  # even a write that is cancelled may have been committed
