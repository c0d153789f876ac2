"""The core does nothing in silence for want of a front end."""

import pytest

from bot.core.offline import OFFLINE
from bot.core.ports import FrontEnd, Ports
from bot.domain.errors import Refusal
from harness.in_process import PLAIN_PORTS


@pytest.mark.parametrize("missing", vars(PLAIN_PORTS))
def test_every_port_is_required(missing):
    with pytest.raises(TypeError, match=missing):
        Ports(**{name: port for name, port in vars(PLAIN_PORTS).items() if name != missing})


def test_a_core_without_a_front_end_says_so():
    with pytest.raises(RuntimeError, match="no front end"):
        FrontEnd().may_show(1, 2)


async def test_the_command_line_hands_out_no_history_that_it_cannot_check(chat):
    chat.start()
    await chat.ask()
    chat.core.front_end.attach(OFFLINE)
    with pytest.raises(Refusal, match="running bot"):
        await chat.core.history.entries(chat.place.id, limit=10)
