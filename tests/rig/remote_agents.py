"""Serves a scripted AG-UI or A2A agent on loopback, and builds the events that such agents send."""

import asyncio
import json
from collections import deque
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

from aiohttp import web

CARD_PATH = "/.well-known/agent-card.json"
CUT = object()  # a step that cuts the connection


class RemoteAgent:
    """Answers each POST with the next reply in its queue, and keeps what it was sent.

    A reply is a status, a JSON body, a list of events, or a function from the request to one of those. Among events, an
    asyncio.Event holds the stream up.
    """

    def __init__(self):
        self.url = ""
        self.cards = {}  # by path
        self.requests = []
        self.posts = []  # the path and the headers of each request
        self.otherwise = 500
        self._queued = deque()

    def will(self, *replies):
        self._queued.extend(replies)

    async def serve(self, http):
        if http.method == "GET":
            card = self.cards.get(http.path, 404)
            return web.Response(status=card) if isinstance(card, int) else web.json_response(card)
        self.requests.append(body := await http.json())
        self.posts.append((http.path, http.headers))
        reply = self._queued.popleft() if self._queued else self.otherwise
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, int):
            return web.Response(status=reply)
        if isinstance(reply, dict):
            return web.json_response(reply)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(http)
            for step in reply:
                if isinstance(step, asyncio.Event):
                    await step.wait()
                elif step is CUT:
                    http.transport.close()
                else:
                    await response.write(f"data: {json.dumps(step)}\n\n".encode())
        return response


@asynccontextmanager
async def remote_agent():
    agent = RemoteAgent()
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", agent.serve)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        agent.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield agent
    finally:
        await runner.cleanup()


# AG-UI


def says(text, message_id=None):
    return {"type": "TEXT_MESSAGE_CONTENT", "messageId": message_id or str(uuid4()), "delta": text}


def calls(key, name, parent=None, **arguments):
    start = {"type": "TOOL_CALL_START", "toolCallId": key, "toolCallName": name, "parentMessageId": parent}
    return [start, {"type": "TOOL_CALL_ARGS", "toolCallId": key, "delta": json.dumps(arguments)}]


def returns(key, content, message_id=None):
    return {"type": "TOOL_CALL_RESULT", "toolCallId": key, "content": content, "messageId": message_id or str(uuid4())}


def finishes(*interrupts, **fields):
    outcome = {"type": "interrupt", "interrupts": interrupts} if interrupts else {"type": "success"}
    return {"type": "RUN_FINISHED", "outcome": outcome} | fields


# A2A, in version 1.0


def card(url, *, streaming=True):
    interface = {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    return {"supportedInterfaces": [interface], "capabilities": {"streaming": streaming}}


def _parts(parts):
    return [{"text": part} if isinstance(part, str) else part for part in parts]


def _status(state, parts):
    message = {"message": {"messageId": str(uuid4()), "role": "ROLE_AGENT", "parts": _parts(parts)}} if parts else {}
    return {"state": f"TASK_STATE_{state}"} | message


def task(state, *parts, context="context", **fields):
    return {"result": {"task": {"id": "task", "contextId": context, "status": _status(state, parts)} | fields}}


def status(state, *parts, **fields):
    return {"result": {"statusUpdate": {"taskId": "task", "status": _status(state, parts)} | fields}}


def artifact(*parts, name="answer", append=False):
    content = {"artifactId": name, "parts": _parts(parts)}
    return {"result": {"artifactUpdate": {"taskId": "task", "artifact": content, "append": append}}}
