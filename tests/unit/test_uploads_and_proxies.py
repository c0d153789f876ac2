"""Finding the file that Discord refuses, and the copy that a proxy posts."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.uploads import Uploads, put_with_files
from bot.discord_ui.inbound.proxies import could_be_copy
from bot.discord_ui.render.posts import Post
from bot.domain.calls import File
from bot.domain.ids import id_at

NOW = 1_800_000_000


@given(st.lists(st.sampled_from([0, 0, 20009, 50046]), min_size=1, max_size=10))
async def test_exactly_the_refused_files_are_left_out_each_with_its_own_reason(codes):
    files = {File(f"file{n}", "text/plain", bytes(n % 3)): code for n, code in enumerate(codes)}
    shown = []

    async def put(post):
        if code := max((files[file] for file in post.files), default=0):
            raise DiscordError(400, code)
        shown.append(post)

    await put_with_files(Post("Here.", files=tuple(files)), put, Uploads())
    assert shown[-1].files == tuple(file for file, code in files.items() if not code)
    for file, code in files.items():
        reasons = [line for line in shown[-1].content.splitlines() if file.name in line]
        assert [("explicit" in line) for line in reasons] == ([code == 20009] if code else [])


def test_one_outage_costs_no_file():
    post, uploads = Post("Here.", files=(File("a.txt", "text/plain", b"a"),)), Uploads()
    for _ in range(50):
        assert not uploads.works_around(DiscordError(503), uploads.shape(post))
    uploads.succeeded(uploads.shape(post))
    assert uploads.shape(post) == post


@pytest.mark.parametrize(
    ("original", "copy", "seconds", "files", "is_pair"),
    [
        ("w: hello", "hello", 1, (0, 0), True),
        ("[hello]", "hello", 1, (0, 0), True),
        ("hello", "hello", 1, (0, 0), True),
        ("hi @everyone -w", "hi @\u200beveryone", 1, (0, 0), True),
        ("w:", "", 1, (1, 1), True),
        ("w: hello", "hello", 60, (0, 0), False),
        ("w: hello", "hello", -1, (0, 0), False),
        ("w: hello", "hello", 1, (1, 0), False),
        ("hello", "", 1, (0, 0), False),
        ("hello", "Deleted: hello", 1, (0, 0), False),
        ("I know the door code", "no", 1, (0, 0), False),
        ("a long story " * 30, "story", 1, (0, 0), False),
    ],
)
def test_a_copy_is_the_same_words_without_the_tags_moments_later(original, copy, seconds, files, is_pair):
    posted = SimpleNamespace(id=id_at(NOW + seconds), attachments=[object()] * files[1], application_id=None)
    assert could_be_copy(posted, copy, id_at(NOW), original, files[0]) is is_pair


@pytest.mark.parametrize(
    ("original", "is_pair"),
    [
        ("Wren Silverleaf: no", True),
        ("no -Wren Silverleaf", True),
        ("I know the door code", False),
        ("<@1> is there no other way?", False),
        ("the code is 1234\nno", False),
        ("no " + "long story " * 10, False),
    ],
)
def test_a_known_proxys_tags_may_outweigh_the_words(original, is_pair):
    posted = SimpleNamespace(id=id_at(NOW + 1), attachments=[], application_id=466378653216014359)
    assert could_be_copy(posted, "no", id_at(NOW), original, 0) is is_pair
