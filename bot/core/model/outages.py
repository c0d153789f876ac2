"""Tells the owner and each affected server once that a service is failing, and once that it works again."""

import asyncio
import logging

from bot.domain import clock
from bot.domain.errors import StorageError
from bot.domain.outages import Fault, Outage, Service
from bot.domain.phrases import Phrase
from bot.store import outages
from bot.store.database import Database

log = logging.getLogger(__name__)


class Outages:
    """Keeps the outages that this process has met. Call `report` for every failure, and `resolve` for every success.

    Which servers were told is stored, because a new key takes a restart, and they are to hear of that recovery too.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._current: dict[Service, Outage] = {}
        self._working: set[Service] = set()  # and no server is waiting to hear so
        self._telling = asyncio.Lock()

    @property
    def current(self) -> list[Outage]:
        return list(self._current.values())

    def of(self, service: Service) -> Outage | None:
        return self._current.get(service)

    async def report(self, service: Service, fault: Fault, cause: Phrase, guild_id: int = 0) -> None:
        """Note a failure, with the server whose member met it, if any. The same fault is not told a second time."""
        known = self._current.get(service)
        if known is None or known.fault is not fault:
            self._current[service] = Outage(service, fault, cause, known.since if known else clock.now())
            log.error("%s", cause)
        async with self._telling:
            self._working.discard(service)
            if guild_id > 0:  # direct messages and the terminal have no log channel
                try:
                    await self._db.write(outages.tell, guild_id, service, fault, cause)
                except StorageError as error:
                    log.warning("Server %d was not told of that. %s", guild_id, error)

    async def resolve(self, service: Service, recovery: Phrase) -> None:
        """Note a success. It costs nothing unless it is the first since a failure or since the start."""
        was_failing = self._current.pop(service, None) is not None
        if service in self._working and not was_failing:
            return
        async with self._telling:
            try:
                if was_told := bool(await self._db.read(outages.servers_told, service)):
                    await self._db.write(outages.tell_of_recovery, service, recovery)
                self._working.add(service)
            except StorageError as error:
                was_told = False
                log.warning("No server was told that %s works. %s", service, error)
        if was_failing or was_told:
            log.warning("%s", recovery)  # at a level at which whoever saw the failure sees this too
