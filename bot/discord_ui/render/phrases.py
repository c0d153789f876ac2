"""Renders the core's `Phrase` values in Discord's markup."""

from bot.discord_ui.languages import plain, translations
from bot.discord_ui.render.posts import inert, narrowed
from bot.domain.accounts import without_account
from bot.domain.phrases import ChannelMention, Markup, Mention, Moment, Name, Phrase, RoleMention, Value


def marked_up(phrase: Phrase) -> str:
    """Renders one of the bot's own sentences in the task's language. Its values are escaped, and its text is not."""
    return phrase.filled(_shown, translations())


def in_lines(*phrases: Phrase) -> str:
    return "\n".join(map(marked_up, phrases))


def inert_phrase(phrase: Phrase, limit: int) -> str:
    """Marks up a turn's notice in at most `limit` characters. One of 0.2.0's may quote a provider in its very text."""
    if phrase.values:
        return narrowed(marked_up(phrase), limit)
    return narrowed(inert(without_account(plain(phrase)[: limit * 4]), 3 * limit), limit)


def _shown(value: Value) -> str:
    match value:
        case Moment():
            return f"<t:{value.at}:{'R' if value.relative else 'f'}>"
        case Mention():
            return f"<@{value.member_id}>"
        case ChannelMention():
            return f"<#{value.channel_id}>"
        case RoleMention():
            return f"<@&{value.role_id}>"
        case Name():
            return f"**{inert(value.text, 320)}**"
        case Markup():
            return value.text
        case Phrase():
            return marked_up(value)
        case _:
            return inert(str(value), 600)
