"""This module posts corrections in their threads. One that an outage or a restart has held up is posted afterwards."""

import asyncio
import logging
from dataclasses import dataclass

from bot.discord_ui.delivery.failures import CANNOT_REPLY, DiscordError, persistently
from bot.discord_ui.invocations import DiscordServices
from bot.discord_ui.languages import speaking
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Button, Post
from bot.domain.corrections import REFUSED, Correction
from bot.domain.phrases import Mention, Phrase
from bot.domain.rules import Shards
from bot.features.knowledge.corrections.service import Corrections

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CorrectionPosts:
    """Sends each correction's post, as a reply to the wrong answer."""

    _services: DiscordServices
    _corrections: Corrections

    def recover(self, shards: Shards) -> None:
        """Post what an earlier process has left unposted, once Discord is connected."""

        async def work() -> None:
            await self._services.client.wait_until_ready()
            for correction in await self._corrections.unposted(shards):
                self.start(correction, in_doubt=True)

        self._services.tasks.spawn(work())

    def start(self, correction: Correction, *, in_doubt: bool = False) -> asyncio.Task[DiscordError | None]:
        """Begin to post a correction. The task's result is Discord's refusal, if there was one."""
        return self._services.tasks.spawn(self._deliver(correction, in_doubt))

    async def _deliver(self, correction: Correction, in_doubt: bool) -> DiscordError | None:
        rest = self._services.rest
        try:
            with speaking(rest.languages.of(correction.guild_id)):
                post_id = await self._send(correction, in_doubt)
        except DiscordError as failure:
            log.warning("Discord refused a correction in %d (%s).", correction.shown_in, failure)
            await self._corrections.note_post(correction, REFUSED)
            return failure
        await self._corrections.note_post(correction, post_id)
        self._services.redraws.look_now()
        return None

    async def _send(self, correction: Correction, in_doubt: bool) -> int:
        async def send(reply_to: int) -> int:
            post, nonce = _post(correction), f"c{correction.id}"
            rest = self._services.rest
            return await persistently(
                rest.sender(correction.shown_in, post, nonce, correction.id, reply_to, in_doubt=in_doubt)
            )

        try:
            return await send(correction.reply_id)
        except DiscordError as failure:
            if not (failure.code == CANNOT_REPLY or failure.about_permissions):
                raise
        return await send(0)  # replying takes a permission of its own


def _post(correction: Correction) -> Post:
    """Render a correction. It leaves out the question, so that the asker's erasure has nothing to take down."""
    heading = marked_up(Phrase("**Correction** by {member}:", {"member": Mention(correction.author_id)}))
    withdraw = Button(Phrase("Withdraw"), "uncorrect", correction.id)
    return Post(f"✏️ {heading}\n{correction.answer}", rows=((withdraw,),))
