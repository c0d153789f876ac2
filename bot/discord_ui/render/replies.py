"""Renders a turn as the list of Discord messages that show it."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.discord_ui.languages import plain
from bot.discord_ui.render.cards import cards_post, share_a_post
from bot.discord_ui.render.pages import Paginator
from bot.discord_ui.render.phrases import inert_phrase, marked_up
from bot.discord_ui.render.posts import MAX_CONTENT, Button, Post, Style, inert, narrowed, width
from bot.discord_ui.render.sources import source_lines
from bot.domain.answers import readable, readable_answer, sources_of
from bot.domain.blocklist import Blocklist
from bot.domain.calls import CallState, File, ToolCall
from bot.domain.invites import invite_codes, with_broken_invites
from bot.domain.phrases import Phrase
from bot.domain.turns import Activity, Break, Opaque, Source, Text, Turn, TurnState
from bot.parsing.latex import with_readable_maths

MAX_PAGES = 8
_STATUSES = {
    Activity.WORKING: Phrase("⏳ Working…"),
    Activity.QUEUED: Phrase("⏳ Waiting in the queue…"),
    Activity.THINKING: Phrase("💭 Thinking…"),
    Activity.SUMMARISING: Phrase("📝 Reading back through the thread…"),
}
_FILE_TO_FOLLOW = Phrase("This reply is very long. The whole of it will follow as a file.")
_AS_A_FILE = Phrase("This reply is very long, so here is the whole of it as a file.")
_CHUNK = 2000
_WHOLE_REMARKS = 4
_CARD_POSTS_IN_A_ROW = 2

Cards = dict[int, ToolCall]  # those of one post, by their positions in the turn


class _PagedText:
    """Holds the pages of one text part of a turn, so that each edit only has to paginate the new text."""

    def __init__(self, linked_sources: frozenset[str], most_pages: int = MAX_PAGES + 1) -> None:
        self.linked_sources = linked_sources
        self.pages = Paginator(sources=linked_sources, most_pages=most_pages)
        self.text = ""
        self.fed = 0
        self.closed = False

    def update(self, text: str, *, final: bool, room: int) -> list[str]:
        self.text = text
        while self.fed < len(text) and len(self.pages.finished) <= room:
            self.pages.feed(piece := text[self.fed : self.fed + _CHUNK])
            self.fed += len(piece)
        if final and not self.closed and self.fed == len(text):
            self.pages.feed("", final=True)
            self.closed = True
        return self.pages.all

    def leads_to(self, text: str) -> bool:
        if self.closed:
            return text == self.text
        return text is self.text or text.startswith(self.text)


class Renderer:
    """Renders a turn as posts. The result depends on the turn alone: earlier calls are cached only to save work."""

    def __init__(self, *, offers_help: bool = False, blocklist: Blocklist | None = None) -> None:
        self._blocklist = blocklist or Blocklist()  # for what no single post shows whole, since posts are blanked later
        self._offers_help = offers_help
        self._paged_texts: dict[int, _PagedText] = {}
        self._last: tuple[Turn, bool, list[Post]] | None = None
        self._cards: dict[tuple[int, ...], tuple[list[ToolCall], Post]] = {}

    def render(self, turn: Turn, *, show_idle: bool = False) -> list[Post]:
        """Returns the posts that show a turn.

        With `show_idle`, a turn with nothing to show yet says that it is working.
        """
        if not (self._last and self._last[0] is turn and self._last[1] == show_idle):
            self._last = turn, show_idle, self._posts(turn, show_idle)
        return self._last[2]

    def _posts(self, turn: Turn, show_idle: bool) -> list[Post]:
        if turn.state is TurnState.REPLACED:
            return []
        body, overflowed = self._body(turn)
        now, later = _with_few_cards_in_a_row(body)
        posts = [*_transcript_posts(turn), *map(self._as_a_post, now)]
        if not turn.running:
            posts = _with_ending(posts, turn, overflowed)
            posts = _marked_as_corrected(posts) if turn.corrected else posts
            return [*(_with_help(posts, turn) if self._offers_help else posts), *map(self._as_a_post, later)]
        posts += [
            self._as_a_post(cards) for cards in later if any(c.state is CallState.WAITING for c in cards.values())
        ]
        if overflowed:
            posts.append(Post(f"-# {marked_up(_FILE_TO_FOLLOW)}"))
        if turn.activity is not Activity.WORKING or (show_idle and not posts):
            posts = _with_line(posts, f"-# {marked_up(_STATUSES[turn.activity])}", beside_cards=True)
        return _with_button(posts, Button(Phrase("Stop"), "stop", turn.id)) if posts else []

    def _body(self, turn: Turn) -> tuple[list[Post | Cards], bool]:
        body: list[Post | Cards] = []
        room = MAX_PAGES
        sources = sources_of(turn)
        for position, part in enumerate(turn.parts):
            match part:
                case ToolCall() if not part.quiet:
                    if body and isinstance(cards := body[-1], dict) and share_a_post([*cards.values(), part]):
                        cards[position] = part
                    else:
                        body.append({position: part})
                case Text() if room >= 0:
                    final = not turn.running or position < len(turn.parts) - 1
                    text = _shown(part, sources, final=final)
                    text = text if final else self._blocklist.settled(text)
                    paged = self._paged_text(position, text, _linked(sources, text))
                    pages = paged.update(text, final=final, room=room)
                    shown = self._blocklist.blank_across(pages) if self._blocklist and len(pages) > 1 else pages
                    # The few words between two cards are no flood, however many cards there are.
                    body += [Post(page, parts=(position,)) for page in shown[: max(room, 1)]]
                    if len(pages) > 1 or (pages and len(pages[0]) > 500):
                        room -= len(pages)
                case Text() | ToolCall() | Opaque() | Break():
                    pass
        return body, room < 0

    def _paged_text(self, position: int, text: str, linked_sources: frozenset[str]) -> _PagedText:
        known = self._paged_texts.get(position)
        if not (known and known.leads_to(text) and known.linked_sources == linked_sources):
            self._paged_texts[position] = _PagedText(linked_sources)
        return self._paged_texts[position]

    def _as_a_post(self, cards: Post | Cards) -> Post:
        if isinstance(cards, Post):
            return cards
        positions = tuple(cards)
        calls = list(cards.values())
        if positions not in self._cards or self._cards[positions][0] != calls:
            self._cards[positions] = calls, cards_post(calls, positions)
        return self._cards[positions][1]


def pages_of(part: Text) -> list[str]:
    """Splits a text part into the pages that were shown when its turn ended, and any that exceeded the page limit."""
    sources = [citation.source for citation in part.citations]
    text = _shown(part, sources, final=True)
    return _PagedText(_linked(sources, text), sys.maxsize).update(text, final=True, room=sys.maxsize)


def _shown(part: Text, sources: Sequence[Source], *, final: bool) -> str:
    """Returns the text that is split into pages. An invite in it works only if a cited source has that invite."""
    text = with_readable_maths(readable(part), final=final).replace("\r", "")  # which could hide an invite
    cited_invites = {code for source in sources for code in (*invite_codes(source.url), *source.invites.split())}
    return with_broken_invites(text, except_for=cited_invites)


def _linked(sources: Sequence[Source], text: str) -> frozenset[str]:
    """Returns the sources' addresses that the text holds, so that any other new source costs no new pages."""
    return frozenset(source.url for source in sources if source.url and source.url in text)


def _with_few_cards_in_a_row(body: Sequence[Post | Cards]) -> tuple[list[Post | Cards], list[Cards]]:
    """Splits a reply into the posts to show now and the cards to put off until after the answer.

    Discord takes about one message a second, so a long run of cards would delay the text.
    """
    now: list[Post | Cards] = []
    later: list[Cards] = []
    in_a_row = 0
    for item in body:
        in_a_row = 0 if isinstance(item, Post) else in_a_row + 1
        if isinstance(item, Post) or in_a_row <= _CARD_POSTS_IN_A_ROW:
            now.append(item)
        else:
            later.append(item)
    return now, later


def _transcript_posts(turn: Turn) -> list[Post]:
    if not turn.heard:
        return []
    return [Post("\n".join(f"-# 🎙️ {inert(words, 1800 // len(turn.heard) - 10)}" for words in turn.heard))]


def _with_ending(posts: list[Post], turn: Turn, overflowed: bool) -> list[Post]:
    if overflowed:
        whole = File("reply.md", "text/markdown", readable_answer(turn).encode())
        texts = tuple(position for position, part in enumerate(turn.parts) if isinstance(part, Text))
        posts.append(Post(marked_up(_AS_A_FILE), files=(whole,), parts=texts))
    for line in source_lines(sources_of(turn)):
        posts = _with_line(posts, line, beside_cards=False)
    posts = _with_line(posts, "\n".join(_closing_lines(turn)), beside_cards=False)
    if turn.state is TurnState.DONE and turn.may_continue:
        return _with_button(posts, Button(Phrase("Continue"), "continue", turn.id, Style.BLUE))
    if turn.state is TurnState.DONE:
        return posts
    return _with_button(posts, Button(Phrase("Retry"), "retry", turn.id, Style.BLUE))


def _marked_as_corrected(posts: list[Post]) -> list[Post]:
    """Puts a warning above a finished reply. No post can be added to that, so its small print gives way if need be."""
    at = next((number for number, post in enumerate(posts) if post.parts and not post.call_ids), len(posts) - 1)
    content = f"-# ⚠️ **{marked_up(Phrase('Staff have corrected this answer below.'))}**\n{posts[at].content}"
    while width(content) > MAX_CONTENT:
        content = content.rpartition("\n")[0]
    return [*posts[:at], replace(posts[at], content=content), *posts[at + 1 :]]


def _with_help(posts: list[Post], turn: Turn) -> list[Post]:
    posts = _with_button(posts, Button(Phrase("Solved"), "solved", turn.id, Style.GREEN))
    return _with_button(posts, Button(Phrase("Ask a person"), "handover", turn.id))


def _closing_lines(turn: Turn) -> Iterator[str]:
    if turn.notice:
        icon = "⏹️" if turn.state is TurnState.STOPPED else "⚠️"
        yield f"{icon} {inert_phrase(turn.notice, 550)}"
    for remark in turn.remarks[:_WHOLE_REMARKS]:
        yield f"-# ℹ️ {narrowed(marked_up(remark.phrase), 220)}"
    if others := turn.remarks[_WHOLE_REMARKS:]:
        yield f"-# ℹ️ {narrowed(' '.join(marked_up(remark.brief) for remark in others), 280)}"
    signature = [inert(turn.agent, 60), inert(turn.model, 100)]
    if turn.thought_seconds:
        signature.append(plain(Phrase("thought for {seconds} s", {"seconds": max(1, round(turn.thought_seconds))})))
    yield "-# " + " · ".join(filter(None, signature))


def _with_line(posts: list[Post], line: str, *, beside_cards: bool) -> list[Post]:
    if posts and (beside_cards or not posts[-1].embeds):
        content = f"{posts[-1].content}\n{line}".lstrip("\n")
        if width(content) <= MAX_CONTENT:
            return [*posts[:-1], replace(posts[-1], content=content)]
    return [*posts, Post(line)]


def _with_button(posts: list[Post], button: Button) -> list[Post]:
    *rows, last = posts[-1].rows or ((),)
    return [*posts[:-1], replace(posts[-1], rows=(*rows, (*last, button)))]
