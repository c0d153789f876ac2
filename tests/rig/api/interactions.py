"""Answers the REST routes by which a bot responds to commands, buttons and forms."""

import time
from dataclasses import dataclass, field

from ..limits import ApiError, Json
from ..permissions import May
from ..shapes import COMPONENTS_V2, check_choices, check_modal
from ..world import EPHEMERAL, THINKING, snowflake
from .calls import Call, Routes

COMMAND, COMPONENT, AUTOCOMPLETE, MODAL_SUBMIT = 2, 3, 4, 5
_MESSAGE, _DEFERRED_MESSAGE, _DEFERRED_UPDATE, _UPDATE, _CHOICES, _MODAL = 4, 5, 6, 7, 8, 9
_TOKEN_SECONDS = 900


@dataclass
class Interaction:
    """Records one use of a command or a component, and everything that the bot sent in answer."""

    channel: Json
    source: Json | None = None
    id: str = field(default_factory=snowflake)
    sent_at: float = field(default_factory=time.monotonic)
    callback: Json | None = None
    original: Json | None = None  # what "@original" means: the first answer, or the component's own message
    messages: list[Json] = field(default_factory=list)  # new messages only
    kind: int = COMMAND


def callback(call: Call) -> Json:
    world = call.world
    use, kind, data = call.rest.interactions[call.params["token"]], call.body["type"], call.body.get("data") or {}
    if use.callback:
        raise ApiError(400, 40060, "Interaction has already been acknowledged")
    if time.monotonic() - use.sent_at > 3:
        raise ApiError(404, 10062, "Unknown interaction: not acknowledged within 3 s")
    _check_fits(use, kind, data)
    if kind == _MESSAGE:
        use.messages.append(world.post(use.channel, data, type=20))
    elif kind == _DEFERRED_MESSAGE:
        use.messages.append(world.store(use.channel, world.bot, {"type": 20, "flags": data.get("flags", 0) | THINKING}))
    elif kind in (_DEFERRED_UPDATE, _UPDATE):
        use.original = world.message(use.channel["id"], use.source["id"])
        if kind == _UPDATE:
            world.edit(use.original, data)
    use.callback, use.original = call.body, use.original or next(iter(use.messages), None)
    answer: Json = {"interaction": {"id": use.id, "type": use.kind}, "resource": {"type": kind}}
    if use.original:
        answer["interaction"]["response_message_id"] = use.original["id"]
        answer["resource"]["message"] = use.original
    return answer


def _check_fits(use: Interaction, kind: int, data: Json) -> None:
    wrong_kind = (
        (kind == _CHOICES) != (use.kind == AUTOCOMPLETE)
        or (kind in (_DEFERRED_UPDATE, _UPDATE) and not use.source)
        or (kind == _MODAL and use.kind == MODAL_SUBMIT)
    )
    if wrong_kind:
        raise ApiError(400, 50035, f"an interaction of type {use.kind} cannot have an answer of type {kind}")
    if kind == _DEFERRED_MESSAGE and data.get("flags", 0) & COMPONENTS_V2:
        raise ApiError(400, 50035, "a deferral cannot carry the v2 flag")
    if kind == _MODAL:
        check_modal(data)
    check_choices(data.get("choices", []))


def _answered(call: Call) -> Interaction:
    use = call.rest.interactions[call.params["token"]]
    if not use.callback:
        raise ApiError(404, 10015, "Unknown Webhook: there has been no first response")
    if time.monotonic() - use.sent_at > _TOKEN_SECONDS:
        raise ApiError(401, 50027, "Invalid Webhook Token")
    return use


def follow_up(call: Call) -> Json:
    use = _answered(call)
    if use.messages and use.messages[0]["flags"] & THINKING:  # the first follow-up replaces "thinking…"
        return call.world.edit(use.messages[0], call.body)
    use.messages.append(call.world.post(use.channel, call.body))
    return use.messages[-1]


def get_answer(call: Call) -> Json:
    use, wanted = _answered(call), call.params["message"]
    if wanted == "@original" and use.original:
        return use.original
    return call.world.message(use.channel["id"], wanted)


def edit_answer(call: Call) -> Json:
    world, answer = call.world, get_answer(call)
    channel = world.channel(answer["channel_id"])
    locked = channel.get("thread_metadata", {}).get("locked") and not world.may(world.bot, channel, May.MANAGE_THREADS)
    if locked and not answer["flags"] & EPHEMERAL:
        raise ApiError(403, 160005, "Thread is locked")
    return world.edit(answer, call.body)


def delete_answer(call: Call) -> None:
    call.world.delete(get_answer(call))


_HOOK = "/webhooks/{app}/{token}"
ROUTES: Routes = [
    ("POST", "/interactions/{id}/{token}/callback", callback),
    ("POST", _HOOK, follow_up),
    ("GET", _HOOK + "/messages/{message}", get_answer),
    ("PATCH", _HOOK + "/messages/{message}", edit_answer),
    ("DELETE", _HOOK + "/messages/{message}", delete_answer),
]
