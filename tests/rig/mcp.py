"""Simulates a hosted MCP server on loopback, with sessions, the older SSE transport, and an OAuth login service."""

import asyncio
import base64
import hashlib
import json
import secrets
from contextlib import asynccontextmanager
from urllib.parse import urlencode

from aiohttp import web

CLIENT_ID, CLIENT_SECRET = "workshop", "only-the-workshop-knows"


def tool(name, **more):
    return {"name": name, "description": "Look something up.", "inputSchema": {"type": "object"}} | more


class LoginService:
    """Issues tokens for a code with PKCE, for a refresh token that works once, and for the client's credentials."""

    def __init__(self):
        self.issuer = ""
        self.access_tokens = {}  # the scopes of each
        self.refresh_tokens = {}
        self.grants = []
        self.registers_clients = True
        self._codes = {}

    def routes(self):
        return [
            web.get("/.well-known/oauth-authorization-server{tenant:.*}", self._metadata),
            web.post("/register", self._register),
            web.get("/authorize", self._authorize),
            web.post("/token", self._token),
        ]

    async def _metadata(self, request):
        origin = str(request.url.origin())
        metadata = {
            "issuer": origin + request.match_info["tenant"],
            "authorization_endpoint": f"{origin}/authorize",
            "token_endpoint": f"{origin}/token",
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["client_secret_post", "none"],
        }
        if self.registers_clients:
            metadata["registration_endpoint"] = f"{origin}/register"
        return web.json_response(metadata)

    async def _register(self, request):
        client = await request.json() | {"client_id": "newcomer", "token_endpoint_auth_method": "none"}
        return web.json_response(client, status=201)

    async def _authorize(self, request):
        code = secrets.token_hex(8)
        self._codes[code] = request.query
        answer = urlencode({"code": code, "state": request.query["state"]})
        raise web.HTTPFound(f"{request.query['redirect_uri']}?{answer}")

    async def _token(self, request):
        form = await request.post()
        self.grants.append(grant := form["grant_type"])
        if form.get("client_id", CLIENT_ID) == CLIENT_ID and form.get("client_secret") != CLIENT_SECRET:
            return web.json_response({"error": "invalid_client"}, status=401)
        scope = None
        if grant == "client_credentials":
            scope = form["scope"]
        elif grant == "refresh_token":
            scope = self.refresh_tokens.pop(form["refresh_token"], None)
        elif asked := self._codes.pop(form["code"], None):
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
            scope = asked["scope"] if proof.decode() == asked["code_challenge"] else None
        if scope is None:
            return web.json_response({"error": "invalid_grant"}, status=400)
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access_tokens[access] = self.refresh_tokens[refresh] = scope
        tokens = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600}
        return web.json_response(tokens)


class HostedServer:
    """Speaks protocol 2025-11-25 at /mcp, and the SSE transport at /sse. Tests change its attributes as they go."""

    def __init__(self):
        self.origin = ""
        self.pages = {None: {"tools": [tool("look")]}}  # by cursor
        self.result = {"content": [{"type": "text", "text": "It is on the shelf."}]}
        self.instructions = ""
        self.sessions = set()
        self.unknown_session = 404
        self.refusals = {}  # an HTTP status by method
        self.login = LoginService()
        self.scope = ""  # that a call needs. Without one, nothing needs a login
        self.gates = {}  # an event by method, which the answer waits for
        self.methods = []  # that it has run
        self.events = asyncio.Queue()  # for the stream of the SSE transport

    @property
    def url(self):
        return f"{self.origin}/mcp"

    def routes(self):
        return [
            web.post("/mcp", self._post),
            web.get("/sse", self._stream),
            web.post("/messages", self._message),
            web.get("/.well-known/oauth-protected-resource/mcp", self._metadata),
            *self.login.routes(),
        ]

    async def _metadata(self, request):
        issuers = [self.login.issuer or self.origin]
        return web.json_response({"resource": self.url, "authorization_servers": issuers, "scopes_supported": ["read"]})

    async def _post(self, request):
        message = await request.json()
        granted = self.login.access_tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if self.scope and granted is None:
            return web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})
        if self.scope and message["method"] == "tools/call" and self.scope not in granted.split():
            challenge = f'Bearer error="insufficient_scope", scope="{self.scope}"'
            return web.Response(status=403, headers={"WWW-Authenticate": challenge})
        if status := self.refusals.get(message["method"]):
            self.methods.append(f"refused {message['method']}")
            return web.Response(status=status)
        session = request.headers.get("Mcp-Session-Id")
        if message["method"] == "initialize":
            self.sessions.add(session := secrets.token_hex(4))
        elif session not in self.sessions:
            return web.Response(status=self.unknown_session if session else 400)
        if "id" not in message:
            return web.Response(status=202)
        return web.json_response(await self._answer(message), headers={"Mcp-Session-Id": session})

    async def _stream(self, request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"event: endpoint\ndata: /messages\n\n")
        while event := await self.events.get():
            await response.write(f"data: {json.dumps({'jsonrpc': '2.0'} | event)}\n\n".encode())
        return response

    async def _message(self, request):
        if "id" in (message := await request.json()):
            self.events.put_nowait(await self._answer(message))
        return web.Response(status=202)

    async def _answer(self, message):
        self.methods.append(method := message["method"])
        if method in self.gates:
            await self.gates[method].wait()
        match method:
            case "initialize":
                about = {"serverInfo": {"name": "shelf", "version": "1"}, "instructions": self.instructions}
                outcome = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}} | about}
            case "tools/list":
                outcome = {"result": self.pages[message.get("params", {}).get("cursor")]}
            case "tools/call":
                outcome = {"result": self.result}
            case _:
                outcome = {"error": {"code": -32601, "message": "No such method"}}
        return {"jsonrpc": "2.0", "id": message["id"]} | outcome


@asynccontextmanager
async def hosted_server():
    server = HostedServer()
    app = web.Application()
    app.add_routes(server.routes())
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        server.origin = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield server
    finally:
        await runner.cleanup()
