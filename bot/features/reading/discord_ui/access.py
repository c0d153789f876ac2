"""This module holds what reading keeps for the life of the Discord client, and opens a server to one turn."""

from bot.discord_ui.feature import Listeners
from bot.discord_ui.inbound.fetching import patiently
from bot.discord_ui.invocations import DiscordServices
from bot.domain.history import Conversation
from bot.domain.rules import ServerRules
from bot.domain.turns import Turn
from bot.features.reading.discord_ui.cache import MessageCache
from bot.features.reading.discord_ui.messages import Messages, ReadableAmong
from bot.features.reading.discord_ui.scope import Scope
from bot.features.reading.discord_ui.threads import Threads


class ServerAccess:
    """Owns the caches of messages and threads, and gives each turn its own view through them."""

    def __init__(self, services: DiscordServices) -> None:
        self._services = services
        self._fetch = patiently(services.rest)
        self._threads = Threads(services.client, self._fetch)
        self.cache = MessageCache(services.coverages)

    def listeners(self) -> Listeners:
        return {**self.cache.listeners(), **self._threads.listeners()}

    def messages_for(
        self, conversation: Conversation, turn: Turn, rules: ServerRules, readable_among: ReadableAmong
    ) -> Messages | None:
        """Return the turn's view of its server, or None if the bot does not have that server or channel now."""
        services = self._services
        guild = services.client.get_guild(conversation.guild_id)
        if guild is None or guild.unavailable or not (here := guild.get_channel(conversation.channel_id)):
            return None
        scope = Scope(guild, here, self._threads, turn.asker, rules.blocked_channels)
        return Messages(scope, self._fetch, self.cache, services.reader, services.core.masker, readable_among)
