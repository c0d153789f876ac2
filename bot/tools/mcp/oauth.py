"""Signs the bot in to MCP servers with the SDK's OAuth client, and keeps the tokens in the bot's database."""

from dataclasses import dataclass

import httpx2
from mcp.client import oauth

from bot.config.schema import McpTable
from bot.domain.outages import Fault
from bot.domain.phrases import Name, Phrase
from bot.store import logins
from bot.store.database import Database
from bot.tools.mcp.failures import McpFailure

_CLIENT_NAME = "Threadwise"


@dataclass(frozen=True)
class _Store:
    """Implements the SDK's `OAuthStore` on the database, so that all the bot's processes share one login."""

    _db: Database

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        return await self._db.read(logins.get, str(key))

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        # A refresh token may work only once, so its successor has to outlast a power cut.
        return await self._db.write_durably(logins.swap, str(key), expected, value, ttl)


@dataclass(frozen=True)
class Login:
    """Provides the bot's login to one MCP server. A login belongs to both the server's name and its address."""

    name: str
    table: McpTable
    db: Database

    async def auth(self) -> httpx2.Auth | None:
        """Return what signs the requests: a person's login if there is one, or else the client's own credentials."""
        table = self.table
        if table.oauth and (not table.client_secret or await self._user_auth().get_tokens()):
            return await self.of_a_person()
        if not table.client_secret:
            return None
        found = await self._discover()
        return oauth.ClientCredentialsAuth(
            table.url,
            issuer=await self._issuer(found),
            client_id=table.client_id,
            client_secret=table.client_secret,
            scopes=found.scopes,
            resource=found.resource,
        )

    async def of_a_person(
        self, redirect_uri: str | None = None, handler: oauth.AuthorizationHandler | None = None
    ) -> oauth.UserAuth:
        """Return the login that a person gives. Without a `handler`, it fails rather than ask for a new one."""
        client = None
        if self.table.client_id:
            known_issuer = await self.db.read(logins.get, self._issuer_key)
            client = oauth.RegisteredClient(
                issuer=known_issuer or await self._issuer(await self._discover()),
                client_id=self.table.client_id,
                client_secret=self.table.client_secret or None,
            )
        return self._user_auth(oauth.ServerSettings(client=client, redirect_uri=redirect_uri), handler)

    async def forget_issuer(self) -> None:
        await self.db.write(logins.remove, self._issuer_key)

    def _user_auth(
        self, settings: oauth.ServerSettings | None = None, handler: oauth.AuthorizationHandler | None = None
    ) -> oauth.UserAuth:
        app = oauth.OAuthApp(
            _CLIENT_NAME,
            store=_Store(self.db),
            authorization_handler=handler,
            server_settings={self.table.url: settings or oauth.ServerSettings()},
        )
        return app.auth(self.table.url, user_id="owner", account=f"mcp.{self.name}")

    async def _discover(self) -> oauth.Discovery:
        return await self._user_auth().discover()

    async def _issuer(self, found: oauth.Discovery) -> str:
        """Hold the server to the issuer that it first named, or it could have the client's secret sent anywhere."""
        issuer = found.authorization_server.issuer
        await self.db.write(logins.swap, self._issuer_key, None, issuer, None)
        if await self.db.read(logins.get, self._issuer_key) != issuer:
            cause = Phrase(
                "it names another login service than before, which the bot's owner can accept with {command}",
                {"command": Name(f"threadwise login {self.name}")},
            )
            raise McpFailure(cause, issuer, fault=Fault.LOGIN)
        return issuer

    @property
    def _issuer_key(self) -> str:
        return f"issuer of {self.table.client_id} for {self.name}"
