"""Secrets and deployment settings, from the environment and `.env`."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from dotenv import dotenv_values
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from bot.domain.rules import Limits, Shards

ENV_FILE = Path(".env")
Numbers = Annotated[tuple[NonNegativeInt, ...], NoDecode]


class Settings(BaseSettings):
    """One field for each variable. docs/configuration.md explains them."""

    model_config = SettingsConfigDict(
        env_file=ENV_FILE, env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore", frozen=True
    )

    discord_token: str = Field(default="", repr=False)
    database_url: str = Field(default="sqlite:///data/threadwise.db", repr=False)
    config_file: Path | None = None

    allowed_guilds: Numbers = ()
    allow_dms: bool = False
    turns_per_minute: PositiveInt = 20
    max_member_tokens: NonNegativeInt | None = None
    max_server_tokens: NonNegativeInt | None = None
    tool_timeout: PositiveFloat = 30
    approval_timeout: PositiveFloat = 900
    searxng_url: str = ""
    retention_days: NonNegativeInt = 365
    catch_up_minutes: NonNegativeInt = 60

    discord_requests_per_second: PositiveInt = 50
    shard_count: PositiveInt | None = None
    shard_ids: Numbers = ()
    health_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    health_host: str = "127.0.0.1"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, values: dict[str, object]) -> dict[str, object]:
        tidied = {name: bare(value) if isinstance(value, str) else value for name, value in values.items()}
        return {name: value for name, value in tidied.items() if value != ""}

    @field_validator("allowed_guilds", "shard_ids", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return [bare(item) for item in value.split(",") if item.strip()] if isinstance(value, str) else value

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _lower(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_shards(self) -> Self:
        if any(shard >= (self.shard_count or 0) for shard in self.shard_ids):
            raise ValueError("SHARD_IDS needs SHARD_COUNT, and each id must be below that count")
        return self

    @property
    def shards(self) -> Shards:
        count = self.shard_count or 1
        return Shards(count, tuple(sorted(set(self.shard_ids or range(count)))))

    @property
    def limits(self) -> Limits:
        return Limits(
            allowed_guilds=frozenset(self.allowed_guilds),
            allow_dms=self.allow_dms,
            turns_per_minute=self.turns_per_minute,
            member_tokens=self.max_member_tokens,
            server_tokens=self.max_server_tokens,
            tool_timeout=self.tool_timeout,
            approval_timeout=self.approval_timeout,
        )


def environment() -> dict[str, str]:
    """Every variable that has a value, for those whose names only the config file knows."""
    pairs = [*dotenv_values(ENV_FILE, encoding="utf-8-sig").items(), *os.environ.items()]
    return {name: text for name, value in pairs if (text := bare(value or ""))}


def bare(value: str) -> str:
    # `docker run --env-file` passes quotes on as part of the value.
    return value.strip().strip("\"'").strip()
