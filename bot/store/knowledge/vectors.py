"""Stores the passages' embedding vectors, at one byte for each dimension."""

import math
from array import array
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bot.store.database import Sql, placeholders, replacing
from bot.store.knowledge import sources
from bot.store.knowledge.terms import without_link_targets

_ALMOST_ZERO = 1e-3  # the norm of a vector of zeros, which is divided by


@dataclass(frozen=True)
class Vector:
    """Holds an embedding, rounded to bytes.

    Its `signs` alone are enough to pick the vectors that are worth comparing.
    """

    signs: bytes
    norm: float
    data: bytes

    @staticmethod
    def of(values: Sequence[float]) -> "Vector":
        scale = 127 / (max(map(abs, values)) or 1)
        rounded = array("b", (round(value * scale) for value in values))
        signs = int("".join("1" if value > 0 else "0" for value in values), 2)
        return Vector(signs.to_bytes(len(values) // 8 + 1), math.hypot(*rounded) or _ALMOST_ZERO, rounded.tobytes())

    def cosine(self, other: "Vector") -> float:
        """Work out the cosine from the distance, which Python computes several times faster than a dot product."""
        distance = math.dist(array("b", self.data), array("b", other.data))
        return (self.norm**2 + other.norm**2 - distance**2) / (2 * self.norm * other.norm)


_LEFT_OUT = Vector(b"", 0, b"")  # so that a passage which the model cannot read is not offered to it again


async def missing(sql: Sql, source_id: int, model: str, *, after: int, limit: int) -> dict[int, str]:
    """Return the texts of the next passages that have no vector from this model."""
    low, high = sources.id_range(source_id)
    rows = await sql.fetch(
        """SELECT p.id, heading, text FROM passages p LEFT JOIN vectors v ON v.id = p.id
        WHERE p.id > ? AND p.id <= ? AND coalesce(model, '') <> ? ORDER BY p.id LIMIT ?""",
        max(low, after),
        high,
        model,
        limit,
    )
    return {row["id"]: without_link_targets(f"{row['heading']}\n{row['text']}") for row in rows}


async def save(sql: Sql, model: str, found: Mapping[int, Vector | None]) -> None:
    """Store vectors, except for passages that have been deleted meanwhile. None marks one that is left out."""
    still_there = await sql.fetch(f"SELECT id FROM passages WHERE id IN {placeholders(found)}", *found)
    rows = [(row["id"], model, *vars(found[row["id"]] or _LEFT_OUT).values()) for row in still_there]
    conflict = replacing("id", "model", "signs", "norm", "data")
    await sql.execute_many(f"INSERT INTO vectors VALUES (?, ?, ?, ?, ?) ON CONFLICT {conflict}", rows)


async def signs(sql: Sql, source_id: int, *, after: int, limit: int) -> dict[int, int]:
    low, high = sources.id_range(source_id)
    query = "SELECT id, signs FROM vectors WHERE id > ? AND id <= ? AND norm > 0 ORDER BY id LIMIT ?"
    return {row["id"]: int.from_bytes(row["signs"]) for row in await sql.fetch(query, max(low, after), high, limit)}


async def count_left_out(sql: Sql, source_id: int) -> int:
    query = "SELECT count(*) AS n FROM vectors WHERE id BETWEEN ? AND ? AND norm = 0"
    return int((await sql.fetch(query, *sources.id_range(source_id)))[0]["n"])


async def get(sql: Sql, ids: Collection[int], model: str) -> dict[int, Vector]:
    query = f"SELECT * FROM vectors WHERE id IN {placeholders(ids)} AND model = ? AND norm > 0"
    rows = await sql.fetch(query, *ids, model)
    return {row["id"]: Vector(bytes(row["signs"]), row["norm"], bytes(row["data"])) for row in rows}
