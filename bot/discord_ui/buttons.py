"""What each button does. A button's id is `action:target`, and the database knows the rest."""

from collections.abc import Awaitable, Callable
from functools import partial

import discord

from bot.core.policy.access import Rank
from bot.discord_ui.commands import audit, controls, privacy
from bot.discord_ui.invocations import Frontend, Invocation, begin
from bot.discord_ui.render.records import details_post, entry_post
from bot.domain.calls import Action, CallRecord
from bot.domain.errors import Refusal
from bot.domain.text import Json, one_line

MAX_NOTE = 200


async def on_press(frontend: Frontend, interaction: discord.Interaction) -> None:
    data: Json = dict(interaction.data or {})
    action, _, target = data["custom_id"].partition(":")
    if action not in _BUTTONS:
        return
    rank, handler = _BUTTONS[action]
    if invocation := await begin(frontend, interaction, rank):
        try:
            await handler(invocation, target)
        except Exception as error:
            await invocation.fail(error)


async def _record(invocation: Invocation, target: str) -> CallRecord:
    return await invocation.core.moderation.record(invocation.actor.guild_id, int(target))


async def _details(invocation: Invocation, target: str) -> None:
    call = await invocation.core.moderation.details(invocation.actor, int(target))
    await invocation.reply(details_post(call))


async def _report(invocation: Invocation, target: str) -> None:
    if not invocation.interaction.guild_id:
        raise Refusal("Direct messages have no moderators to report to. Tell the bot's owner.")
    await invocation.core.moderation.review(invocation.actor, int(target), Action.REPORT)
    text = "Thank you. This tool call has been reported to the moderators."
    if not invocation.rules.log_channel_id:
        text += " They have no log channel, so tell one of them to look for it."
    await invocation.reply(text)


async def _open(invocation: Invocation, target: str) -> None:
    record = await invocation.core.moderation.visible_record(invocation.visibility, int(target))
    await invocation.reply(entry_post(record))


async def _decide(invocation: Invocation, target: str, *, approve: bool) -> None:
    await invocation.core.moderation.decide(invocation.actor, int(target), approve=approve)
    await _show_change(invocation, await _record(invocation, target))


async def _ask_for_note(invocation: Invocation, target: str) -> None:
    await _record(invocation, target)
    modal = discord.ui.Modal(title="Flag this tool call", custom_id=f"note:{target}")
    modal.add_item(discord.ui.TextInput(label="Note for the other moderators", required=False, max_length=MAX_NOTE))
    await invocation.ask(modal)


async def _review(invocation: Invocation, target: str, *, action: Action) -> None:
    data: Json = dict(invocation.interaction.data or {})
    fields = (row.get("component") or row["components"][0] for row in data.get("components", ()))
    note = one_line(invocation.core.masker.mask(" ".join(field.get("value") or "" for field in fields)), MAX_NOTE)
    record = await invocation.core.moderation.review(invocation.actor, int(target), action, note)
    await _show_change(invocation, record)
    if action in (Action.HIDE, Action.UNHIDE) and (failure := await invocation.frontend.redraws.redraw(record)):
        when = "I keep trying" if failure.transient else "I try again when that thread changes, as by being unlocked"
        await invocation.reply(
            f"That is recorded, but Discord will not let me change the card yet ({failure}). {when}."
        )


async def _show_change(invocation: Invocation, record: CallRecord) -> None:
    """A private copy is redrawn here. Cards and log entries have writers of their own."""
    message = invocation.interaction.message
    await invocation.update(entry_post(record) if message and message.flags.ephemeral else None)


_BUTTONS: dict[str, tuple[Rank, Callable[[Invocation, str], Awaitable[None]]]] = {
    "stop": (Rank.MEMBER_OR_MODERATOR, controls.press_stop),
    "retry": (Rank.MEMBER, controls.press_retry),
    "erase": (Rank.ANYONE, privacy.press_erase),
    "details": (Rank.MEMBER_OR_MODERATOR, _details),
    "report": (Rank.MEMBER, _report),
    "approve": (Rank.MODERATOR, partial(_decide, approve=True)),
    "deny": (Rank.MODERATOR, partial(_decide, approve=False)),
    "inspect": (Rank.MODERATOR, _details),
    "open": (Rank.MODERATOR, _open),
    "page": (Rank.MODERATOR, audit.press_page),
    "flag": (Rank.MODERATOR, _ask_for_note),
    "note": (Rank.MODERATOR, partial(_review, action=Action.FLAG)),
    "unflag": (Rank.MODERATOR, partial(_review, action=Action.UNFLAG)),
    "review": (Rank.MODERATOR, partial(_review, action=Action.REVIEW)),
    "hide": (Rank.MODERATOR, partial(_review, action=Action.HIDE)),
    "unhide": (Rank.MODERATOR, partial(_review, action=Action.UNHIDE)),
}
