"""Text from one channel is used in another only where that shows it to nobody new."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Audiences:
    """A front end with channels sets `judge`, which takes the same two ids."""

    judge: Callable[[int, int], bool] | None = None
    is_open_to_all: Callable[[int], bool] = lambda channel_id: True

    def may_show(self, origin_id: int, channel_id: int) -> bool:
        """Whether everyone who can read that channel's threads may read the origin."""
        return origin_id == channel_id or bool(self.judge and self.judge(origin_id, channel_id))
