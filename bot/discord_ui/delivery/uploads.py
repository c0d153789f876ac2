"""Finds out which of a post's files Discord accepts, so that a refused file does not block the rest of the post."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.render.posts import NO_ATTACH_FILES, Post, without_files
from bot.domain.calls import File
from bot.domain.phrases import Phrase

_FAILED_UPLOADS = 3  # failures, while other requests succeed, before a file is given up
_KEPT_FAILING = Phrase("the upload kept failing")


class Uploads:
    """Tracks which files Discord has accepted or refused.

    To use it, send the post that `shape` returns, report the outcome to `succeeded` or `works_around`, and repeat until
    `shape` returns the same post.
    """

    def __init__(self, refused: Mapping[File, Phrase] | None = None) -> None:
        self._refused = dict(refused or {})  # with the reason
        self._accepted: set[File] = set()
        self._suspects: set[File] = set()  # one of them is at fault, so they go up one at a time
        self._stalled: set[File] = set()  # left out once, to tell a failing upload from an outage
        self._failures = Counter[File]()

    def shape(self, post: Post) -> Post:
        if not post.files:
            return post
        post = without_files(post, self._refused)
        suspects = sorted((file for file in post.files if file in self._suspects), key=lambda file: len(file.data))
        held_back = self._stalled.union(suspects[1:])
        return replace(post, files=tuple(file for file in post.files if file not in held_back))

    def has_new_files(self, post: Post) -> bool:
        return bool(self._new_in(post))

    def succeeded(self, post: Post) -> None:
        self._accepted.update(post.files)
        self._suspects.difference_update(post.files)
        self._suspects |= self._stalled
        self._failures.update(self._stalled)
        self._refused |= {file: _KEPT_FAILING for file in self._stalled if self._failures[file] >= _FAILED_UPLOADS}
        self._stalled = set()

    def works_around(self, failure: DiscordError, post: Post) -> bool:
        """Records a failed request. Returns True if its files were at fault, so that `shape` now gives another post."""
        new = self._new_in(post)
        if failure.in_doubt:
            self._stalled.update(new)
        if not post.files:
            if failure.about_permissions:  # so the files were not to blame
                self._refused = {file: why for file, why in self._refused.items() if why != NO_ATTACH_FILES}
            return False
        if failure.about_permissions:
            self._refused |= dict.fromkeys(post.files, NO_ATTACH_FILES)
        elif failure.about_files and len(new) > 1:
            self._suspects.update(new)
        elif failure.about_files:
            self._refused |= dict.fromkeys(new or post.files, failure.about_files)
        else:
            return False
        return True

    def _new_in(self, post: Post) -> list[File]:
        return [file for file in post.files if file not in self._accepted]


async def put_with_files(post: Post, put: Callable[[Post], Awaitable[None]], uploads: Uploads) -> None:
    """Show a post with those of its files that Discord takes. `put` may be called again, for the same message."""
    shown = None
    while (shaped := uploads.shape(post)) != shown:
        try:
            await put(shaped)
        except DiscordError as failure:
            if not uploads.works_around(failure, shaped):
                raise
        else:
            uploads.succeeded(shaped)
            shown = shaped
