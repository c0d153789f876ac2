"""Handles the buttons and the form of a draft. The service checks who may use them, since that depends on the draft."""

from dataclasses import replace

from bot.discord_ui.forms import LONGEST_TEXT, form
from bot.discord_ui.invocations import Invocation
from bot.discord_ui.render.details import details_post
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Post, width
from bot.discord_ui.render.records import entry_post
from bot.domain.calls import File
from bot.domain.errors import Refusal
from bot.domain.phrases import Phrase

_TOO_LONG = Phrase(
    "This draft has {length} characters, and a form takes only {limit}. "
    "Send it as it is, or copy it from Details and answer by hand."
)


async def press_send(invocation: Invocation, target: str) -> None:
    await invocation.core.drafts.send(invocation.viewer, int(target))
    await _show_outcome(invocation, int(target))


async def press_edit(invocation: Invocation, target: str) -> None:
    await open_form(invocation, int(target), f"edited:{target}")


async def submit_edit(invocation: Invocation, target: str) -> None:
    if await send_as_edited(invocation, int(target)):
        await _show_outcome(invocation, int(target))


async def press_discard(invocation: Invocation, target: str) -> None:
    await invocation.core.drafts.discard(invocation.viewer, int(target))
    await _show_outcome(invocation, int(target))


async def press_details(invocation: Invocation, target: str) -> None:
    record = await invocation.core.drafts.open(invocation.viewer, int(target))
    await invocation.reply(replace(details_post(record), verbatim=True))


async def open_form(invocation: Invocation, turn_id: int, custom_id: str) -> None:
    text = (await invocation.core.drafts.waiting(invocation.viewer, turn_id)).reply
    if width(text) > LONGEST_TEXT:
        raise Refusal(_TOO_LONG.with_values(length=width(text), limit=LONGEST_TEXT))
    await invocation.ask(
        form(
            Phrase("Edit this draft"),
            custom_id,
            Phrase("The answer. Submitting sends it."),
            LONGEST_TEXT,
            filled_in=text,
        )
    )


async def send_as_edited(invocation: Invocation, turn_id: int) -> bool:
    """Sends what was typed into the form. If that is refused, its writer gets it back, and this returns False."""
    try:
        await invocation.core.drafts.send(invocation.viewer, turn_id, invocation.typed)
    except Refusal as refusal:
        if not invocation.typed.strip():
            raise
        told = Phrase("{why} What you wrote is attached.", {"why": refusal.phrase})
        typed = File("answer.md", "text/markdown", invocation.typed.encode())
        await invocation.reply(Post(marked_up(told), files=(typed,), verbatim=True))
        return False
    return True


async def _show_outcome(invocation: Invocation, turn_id: int) -> None:
    """Acknowledges a click, and redraws its message if that is an opened search hit. The log redraws its own entry."""
    message = invocation.interaction.message
    is_a_hit = message and message.flags.ephemeral
    await invocation.update(
        entry_post(await invocation.core.drafts.open(invocation.viewer, turn_id)) if is_a_hit else None
    )
