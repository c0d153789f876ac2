"""This feature posts a weekly digest in the log channel of each server that has asked for one. It asks no model."""

from bot.discord_ui.feature import DiscordFeature, Listeners
from bot.discord_ui.invocations import DiscordServices
from bot.domain.rules import Shards
from bot.features import Host
from bot.features.digest.discord_ui.poster import Poster
from bot.features.digest.service import Digests


class DigestFeature(DiscordFeature):
    """Attaches the background work behind `/server log digest: True`."""

    def __init__(self, host: Host) -> None:
        self._digests = Digests(host.core, host.db)
        self._poster: Poster | None = None

    def connect(self, services: DiscordServices) -> Listeners:
        self._poster = Poster(services, self._digests)
        return {}

    async def run(self, shards: Shards) -> None:
        if self._poster:
            await self._poster.run(shards)

    def note_data_changed(self) -> None:
        if self._poster:
            self._poster.look_now()  # a digest may quote whoever has been erased
