"""A turn as the posts that show it."""

from dataclasses import replace

from bot.discord_ui.render.cards import cards_post, share_a_post
from bot.discord_ui.render.pages import Pages
from bot.discord_ui.render.posts import MAX_CONTENT, Button, Post, Style, inert, width
from bot.discord_ui.render.sources import source_lines
from bot.domain.answers import readable, readable_answer, sources_of
from bot.domain.calls import File, ToolCall
from bot.domain.history import Activity, Text, Turn, TurnState

MAX_PAGES = 8
_STATUSES = {
    Activity.WORKING: "-# ⏳ Working…",
    Activity.QUEUED: "-# ⏳ Waiting in the queue…",
    Activity.THINKING: "-# 💭 Thinking…",
    Activity.SUMMARISING: "-# 📝 Reading back through the thread…",
}
_CHUNK = 2000


class _Passage:
    """The pages of one text part, kept so that each edit handles only what is new."""

    def __init__(self) -> None:
        self.pages = Pages()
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
        return text is self.text or (text == self.text if self.closed else text.startswith(self.text))


class Renderer:
    """Its result depends on the turn alone. It remembers earlier calls only to save work."""

    def __init__(self) -> None:
        self._passages: dict[int, _Passage] = {}
        self._cards: dict[tuple[int, ...], tuple[list[ToolCall], Post]] = {}

    def render(self, turn: Turn, *, show_idle: bool = False) -> list[Post]:
        """With `show_idle`, a turn that has nothing to show yet says that it is working."""
        if turn.state is TurnState.REPLACED:
            return []
        posts, overflowed = self._body(turn)
        if not turn.running:
            return _with_ending(posts, turn, overflowed)
        if overflowed:
            posts.append(Post("-# This reply is very long. The whole of it will follow as a file."))
        if turn.activity is not Activity.WORKING or (show_idle and not posts):
            posts = _with_line(posts, _STATUSES[turn.activity], beside_cards=True)
        return _with_button(posts, Button("Stop", "stop", turn.id)) if posts else []

    def _body(self, turn: Turn) -> tuple[list[Post], bool]:
        posts: list[Post] = []
        burst: dict[int, ToolCall] = {}
        room = MAX_PAGES
        for position, part in enumerate(turn.parts):
            pages = []
            if isinstance(part, ToolCall):
                if burst and not share_a_post([*burst.values(), part]):
                    posts.append(self._cards_post(burst))
                    burst = {}
                burst[position] = part
            elif isinstance(part, Text) and room >= 0:
                final = not turn.running or position < len(turn.parts) - 1
                text = readable(part)
                pages = self._passage(position, text).update(text, final=final, room=room)
            if burst and pages:
                posts.append(self._cards_post(burst))
                burst = {}
            # The few words between two cards are no flood, however many cards there are.
            posts += [Post(page, parts=(position,)) for page in pages[: max(room, 1)]]
            room -= len(pages) if len(pages) > 1 or (pages and len(pages[0]) > 500) else 0
        return posts + ([self._cards_post(burst)] if burst else []), room < 0

    def _passage(self, position: int, text: str) -> _Passage:
        if position not in self._passages or not self._passages[position].leads_to(text):
            self._passages[position] = _Passage()
        return self._passages[position]

    def _cards_post(self, burst: dict[int, ToolCall]) -> Post:
        positions = tuple(burst)
        calls = list(burst.values())
        if positions not in self._cards or self._cards[positions][0] != calls:
            self._cards[positions] = calls, cards_post(calls, positions)
        return self._cards[positions][1]


def _with_ending(posts: list[Post], turn: Turn, overflowed: bool) -> list[Post]:
    if overflowed:
        whole = File("reply.md", "text/markdown", readable_answer(turn).encode())
        texts = tuple(position for position, part in enumerate(turn.parts) if isinstance(part, Text))
        posts.append(
            Post("This reply is very long, so here is the whole of it as a file.", files=(whole,), parts=texts)
        )
    for line in source_lines(sources_of(turn)):
        posts = _with_line(posts, line, beside_cards=False)
    lines = [f"-# ℹ️ {inert(remark, 250)}" for remark in turn.remarks[:4]]
    if len(turn.remarks) > 4:
        lines.append(f"-# ℹ️ {inert(' '.join(remark.partition(':')[0] + '.' for remark in turn.remarks[4:]), 300)}")
    if turn.notice:
        icon = "⏹️" if turn.state is TurnState.STOPPED else "⚠️"
        lines.insert(0, f"{icon} " + inert(turn.notice, 500).replace(":R\\>", ":R>"))  # a timestamp stays one
    thought = f"thought for {max(1, round(turn.thought_seconds))} s" if turn.thought_seconds else ""
    lines.append("-# " + " · ".join(filter(None, (inert(turn.agent, 60), inert(turn.model, 100), thought))))
    posts = _with_line(posts, "\n".join(lines), beside_cards=False)
    return posts if turn.state is TurnState.DONE else _with_button(posts, Button("Retry", "retry", turn.id, Style.BLUE))


def _with_line(posts: list[Post], line: str, *, beside_cards: bool) -> list[Post]:
    if posts and (beside_cards or not posts[-1].embeds):
        content = f"{posts[-1].content}\n{line}".lstrip("\n")
        if width(content) <= MAX_CONTENT:
            return [*posts[:-1], replace(posts[-1], content=content)]
    return [*posts, Post(line)]


def _with_button(posts: list[Post], button: Button) -> list[Post]:
    *rows, last = posts[-1].rows or ((),)
    return [*posts[:-1], replace(posts[-1], rows=(*rows, (*last, button)))]
