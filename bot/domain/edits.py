"""Words why a page of the knowledge leaves out what a member has edited, until staff vouch for it again."""

from bot.domain.phrases import Phrase, parts_of

OF_AN_ADDED_MESSAGE = Phrase(
    "a member edited it after it was added. It is left out until a manager uses Add to knowledge on it again"
)
OF_A_PIN = Phrase("a member edited it after staff vouched for it. It is left out until it is unpinned and pinned again")
OF_A_TEXT = Phrase(
    "a member edited its text after staff vouched for it. "
    "That is left out until a helper or a moderator writes there or uses /solved"
)
OF_A_TITLE = Phrase(
    "a member edited its title after staff vouched for it. "
    "That is left out until a helper or a moderator writes there or uses /solved"
)
OF_BOTH = Phrase(
    "a member edited its title and text after staff vouched for it. "
    "That is left out until a helper or a moderator writes there or uses /solved"
)


def is_about_an_edit(problem: Phrase) -> bool:
    return parts_of(problem)[0] in (OF_AN_ADDED_MESSAGE, OF_A_PIN, OF_A_TEXT, OF_A_TITLE, OF_BOTH)
