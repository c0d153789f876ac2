"""This module renders a week's figures as one embed."""

from collections.abc import Mapping, Sequence

from bot.discord_ui.languages import plain
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import inert
from bot.discord_ui.render.records import COLOUR
from bot.discord_ui.render.statistics import open_posts_field, questions_in_words, spent_in_words
from bot.domain.channels import Outcomes
from bot.domain.phrases import Phrase, plural
from bot.domain.records import Gap
from bot.domain.text import Json
from bot.features.digest.service import Figures

TITLE = Phrase("The last seven days")


def digest_embed(figures: Figures, quotes: Mapping[int, str]) -> Json:
    """Render a digest. `quotes` has the questions that it may show, by turn, and any other gap is only linked."""
    sections = {
        plain(Phrase("Help channels")): _outcomes(figures.outcomes),
        plain(Phrase("Cost")): [spent_in_words(figures.spent)],
        plain(Phrase("Commonest gaps")): [_gap_line(group, quotes) for group in figures.gaps],
    }
    fields = [{"name": name, "value": "\n".join(lines)} for name, lines in sections.items() if lines]
    if figures.open_posts:
        fields.append(open_posts_field(figures.open_posts))
    description = questions_in_words(figures.asked)
    return {"title": plain(TITLE), "description": description, "color": COLOUR, "fields": fields}


def _outcomes(by_channel: Sequence[Outcomes]) -> list[str]:
    if not by_channel:
        return []
    lines = [
        Phrase("Solved by the agent alone: {count}", {"count": sum(own.solved_by_agent for own in by_channel)}),
        Phrase("Solved without the agent: {count}", {"count": sum(own.solved_otherwise for own in by_channel)}),
        Phrase("Handed over: {count}", {"count": sum(own.handed_over for own in by_channel)}),
        Phrase("Still open: {count}", {"count": sum(own.still_open for own in by_channel)}),
    ]
    return list(map(marked_up, lines))


def _gap_line(group: Sequence[Gap], quotes: Mapping[int, str]) -> str:
    gap = group[0]
    times = marked_up(plural("{count} time", "{count} times", len(group)))
    question = f"{inert(quotes[gap.turn_id], 75)} [↗]({gap.link})" if gap.turn_id in quotes else gap.link
    return f"- {times}: {question}"
