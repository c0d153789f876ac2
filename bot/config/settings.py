"""Defines and validates the secrets and deployment settings that come from the environment and `.env`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from bot.config.env_file import bare
from bot.domain.keys import Keys
from bot.domain.money import DOLLAR
from bot.domain.rules import Limits, Shards

Numbers = tuple[NonNegativeInt, ...]
DEFAULT_MEMBER_TOKENS = 5_000_000  # a day


class Settings(BaseSettings):
    """Holds the value of each environment variable in a field of the same name. docs/configuration.md explains them."""

    model_config = SettingsConfigDict(frozen=True)

    discord_token: str = Field(default="", repr=False)
    database_url: str = Field(default="sqlite:///data/threadwise.db", repr=False)
    database_key: str = Field(default="", repr=False)
    database_old_key: str = Field(default="", repr=False)
    config_file: Path | None = None

    allowed_guilds: Numbers | Literal["*"] = ()
    allow_dms: bool = False
    turns_per_minute: PositiveInt = 20
    max_member_tokens: NonNegativeInt | Literal["none"] | None = None
    max_server_tokens: NonNegativeInt | None = None
    max_monthly_dollars: Annotated[float, Field(ge=0, le=1e9)] | None = None
    tool_timeout: PositiveFloat = 30
    approval_timeout: PositiveFloat = 900
    searxng_url: str = ""
    embeddings: str = ""
    retention_days: NonNegativeInt | None = None
    catch_up_minutes: NonNegativeInt = 60
    context_messages: Annotated[int, Field(ge=0, le=100)] = 10

    discord_requests_per_second: PositiveInt = 50
    shard_count: PositiveInt | None = None
    shard_ids: Numbers = ()
    health_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    health_host: str = "127.0.0.1"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"

    @classmethod
    def of(cls, env: Mapping[str, str]) -> Self:
        """Return the settings that these variables give. The environment and `.env` are not read."""
        return cls.model_validate({name: env[name.upper()] for name in cls.model_fields if env.get(name.upper())})

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Take only the values given to `of`. The other sources would skip a damaged line, and so lose a limit."""
        return (init_settings,)

    @field_validator("allowed_guilds", "shard_ids", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        if not isinstance(value, str) or value == "*":
            return value
        return [bare(item) for item in value.split(",") if item.strip()]

    @field_validator("max_monthly_dollars", mode="before")
    @classmethod
    def _without_sign(cls, value: object) -> object:
        return value.strip("$ ") if isinstance(value, str) else value

    @field_validator("log_level", "log_format", "max_member_tokens", mode="before")
    @classmethod
    def _lower(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_shards(self) -> Self:
        if any(shard >= (self.shard_count or 0) for shard in self.shard_ids):
            raise ValueError("SHARD_IDS needs SHARD_COUNT, and each id must be below that count")
        return self

    @property
    def database_keys(self) -> Keys:
        return Keys(self.database_key, self.database_old_key)

    @property
    def shards(self) -> Shards:
        count = self.shard_count or 1
        return Shards(count, tuple(sorted(set(self.shard_ids or range(count)))))

    @property
    def limits(self) -> Limits:
        return Limits(
            allowed_guilds=frozenset(() if self.allowed_guilds == "*" else self.allowed_guilds),
            serves_all_guilds=self.allowed_guilds == "*",
            allow_dms=self.allow_dms,
            turns_per_minute=self.turns_per_minute,
            member_tokens=None if self.max_member_tokens == "none" else self.max_member_tokens,
            paid_member_tokens=DEFAULT_MEMBER_TOKENS if self.max_member_tokens is None else None,
            server_tokens=self.max_server_tokens,
            monthly_cost=None if self.max_monthly_dollars is None else round(self.max_monthly_dollars * DOLLAR),
            tool_timeout=self.tool_timeout,
            approval_timeout=self.approval_timeout,
            context_messages=self.context_messages,
        )
