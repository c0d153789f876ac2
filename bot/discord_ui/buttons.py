"""This module routes each button, menu and form to its handler, by an id of the form `action:target`."""

from functools import partial

import discord

from bot.core.policy.access import Rank
from bot.discord_ui.commands import chat, controls, custom_agents, drafts, helpdesk, privacy, queue, reviewing, searches
from bot.discord_ui.feature import Buttons
from bot.discord_ui.invocations import DiscordServices, begin
from bot.domain.records import Action
from bot.domain.text import Json

BUTTONS: Buttons = {
    "stop": (Rank.MEMBER_OR_MODERATOR, controls.press_stop),
    "retry": (Rank.MEMBER, controls.press_retry),
    "continue": (Rank.MEMBER, controls.press_continue),
    "agent": (Rank.MEMBER, chat.pick_from_the_menu),
    "solved": (Rank.MEMBER_OR_HELPER, helpdesk.solve),
    "handover": (Rank.MEMBER_OR_HELPER, helpdesk.hand_over),
    "resume": (Rank.MEMBER_OR_HELPER, helpdesk.bring_back),
    "draft": (Rank.MANAGER, custom_agents.submit),
    "erase": (Rank.ANYONE, privacy.press_erase),
    "purge": (Rank.MANAGER, privacy.press_erase_member),
    "details": (Rank.MEMBER_OR_MODERATOR, reviewing.press_details),
    "report": (Rank.MEMBER_OR_MODERATOR, reviewing.press_report),
    "reported": (Rank.MEMBER_OR_MODERATOR, reviewing.submit_report),
    "approve": (Rank.MEMBER_OR_MODERATOR, partial(reviewing.decide, action=Action.APPROVE)),
    "grant": (Rank.MODERATOR, partial(reviewing.decide, action=Action.GRANT)),
    "deny": (Rank.MEMBER_OR_MODERATOR, partial(reviewing.decide, action=Action.DENY)),
    "refuse": (Rank.MODERATOR, reviewing.press_refuse),
    "inspect": (Rank.MODERATOR, reviewing.press_details),
    "open": (Rank.MODERATOR, reviewing.press_open),
    "flag": (Rank.MODERATOR, reviewing.press_flag),
    "note": (Rank.MODERATOR, partial(reviewing.review, action=Action.FLAG)),
    "unflag": (Rank.MODERATOR, partial(reviewing.review, action=Action.UNFLAG)),
    "review": (Rank.MODERATOR, partial(reviewing.review, action=Action.REVIEW)),
    "hide": (Rank.MODERATOR, partial(reviewing.review, action=Action.HIDE)),
    "unhide": (Rank.MODERATOR, partial(reviewing.review, action=Action.UNHIDE)),
    "send": (Rank.ANYONE, drafts.press_send),
    "edit": (Rank.ANYONE, drafts.press_edit),
    "edited": (Rank.ANYONE, drafts.submit_edit),
    "discard": (Rank.ANYONE, drafts.press_discard),
    "read": (Rank.ANYONE, drafts.press_details),
    "hits": (Rank.MODERATOR, searches.press_hits),
    "page": (Rank.MODERATOR, searches.press_numbered_page),
    "queue": (Rank.MODERATOR, queue.press),
}


async def on_press(services: DiscordServices, buttons: Buttons, interaction: discord.Interaction) -> None:
    data: Json = dict(interaction.data or {})
    action, _, target = data["custom_id"].partition(":")
    target = next(iter(data.get("values", ())), target)  # what is picked from a menu
    if action not in buttons:
        return
    rank, handler = buttons[action]
    if invocation := await begin(services, interaction, rank):
        try:
            await handler(invocation, target)
        except Exception as error:
            await invocation.fail(error)
