"""Converts a turn to and from its row in the table `turns`."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from bot.domain.calls import ToolCall
from bot.domain.members import Member
from bot.domain.phrases import Phrase, Remark
from bot.domain.text import Json
from bot.domain.turns import Lookup, Omission, Turn, TurnState
from bot.domain.usage import ByModel, Usage, estimated
from bot.store import parts, phrases
from bot.store.database import Row, pack_ids, unpack_ids


def at_the_start(turn: Turn) -> Json:
    return {
        "id": turn.id,
        "conversation_id": turn.conversation_id,
        "question_id": turn.question_id,
        "asker_id": turn.asker.id,
        "asker_name": turn.asker.name,
        "asker_roles": pack_ids(turn.asker.role_ids),
        "payer_id": turn.retried_by.id if turn.retried_by else 0,
        "payer_roles": pack_ids(turn.retried_by.role_ids) if turn.retried_by else "",
        "agent": turn.agent,
        "model": turn.model,
        "provider": turn.provider,
        "state": turn.state,
        "attempts": turn.attempts,
        "replaces": turn.replaces,
        "draft": turn.draft,
        "remarks": dump_remarks(turn.remarks),
    }


def progress(turn: Turn) -> Json:
    """Return the columns that change while a turn runs, except for its parts."""
    notice = turn.notice or Phrase("")
    return {
        "state": turn.state,
        "notice": notice.text,
        "notice_values": phrases.dump_values(notice),
        "remarks": dump_remarks(turn.remarks),
        "thought_seconds": float(turn.thought_seconds),
        "may_continue": turn.may_continue,
        "tokens": turn.tokens,
        "usage": json.dumps({model: asdict(usage) for model, usage in turn.usage.items()}),
        "omitted": json.dumps(dict(turn.omitted)),
        "lookups": json.dumps([asdict(lookup) for lookup in turn.lookups], ensure_ascii=False),
        "note_ids": pack_ids(turn.note_ids),
        "at_provider": turn.at_provider,
    }


def turn_in(row: Row, stored_parts: list[Json], calls: Mapping[int, ToolCall]) -> Turn:
    if row["hidden"]:
        stored_parts = parts.hidden(stored_parts)
    return Turn(
        id=row["id"],
        conversation_id=row["conversation_id"],
        question_id=row["question_id"],
        asker=Member(row["asker_id"], row["asker_name"], unpack_ids(row["asker_roles"])),
        retried_by=Member(row["payer_id"], "", unpack_ids(row["payer_roles"])) if row["payer_id"] else None,
        agent=row["agent"],
        model=row["model"],
        provider=row["provider"],
        state=TurnState(row["state"]),
        parts=tuple(parts.decode(part, calls) for part in stored_parts),
        notice=_notice_in(row),
        remarks=tuple(map(_remark, json.loads(row["remarks"]))),
        thought_seconds=row["thought_seconds"],
        may_continue=bool(row["may_continue"]),
        usage=usage_in(row),
        attempts=row["attempts"],
        hidden=bool(row["hidden"]),
        corrected=bool(row["corrected"]),
        omitted={Omission(kind): until for kind, until in json.loads(row["omitted"]).items()},
        lookups=lookups_in(row),
        note_ids=unpack_ids(row["note_ids"]),
        replaces=row["replaces"],
        draft=bool(row["draft"]),
        at_provider=bool(row["at_provider"]),
    )


def lookups_in(row: Row) -> tuple[Lookup, ...]:
    return tuple(map(_lookup, json.loads(row["lookups"])))


def _lookup(stored: Json) -> Lookup:
    ids, first_number = stored["passage_ids"], stored["first_number"]
    numbers = stored.get("numbers", range(first_number, first_number + len(ids)))  # 0.2.0 numbered them in a row
    return Lookup(tuple(ids), first_number, stored["query"], tuple(numbers))


def usage_in(row: Row) -> ByModel:
    by_model = {model: Usage(**counts) for model, counts in json.loads(row["usage"]).items()}
    if row["tokens"] and not by_model:  # only the total was kept
        return {row["model"]: estimated(input=row["tokens"])}
    return by_model


def _notice_in(row: Row) -> Phrase | None:
    return phrases.load(row["notice"], row["notice_values"]) if row["notice"] else None


def dump_remarks(remarks: Iterable[Remark]) -> str:
    return json.dumps([{"what": phrases.pack(remark.what), "why": phrases.pack(remark.why)} for remark in remarks])


def _remark(stored: str | Json) -> Remark:
    what, why = (stored, "") if isinstance(stored, str) else (stored["what"], stored["why"])  # a string is from 0.2.0
    return Remark(phrases.unpack(what) or Phrase(""), phrases.unpack(why))
