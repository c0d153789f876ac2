"""A server with a small window does not lose a thread's start in silence."""

import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import pytest
from aiohttp import web

RECIPE = "Stir the flour into the butter and wait. " * 45
TELLINGS = {
    "/api/ps": lambda window: {"models": [{"name": "small:latest", "context_length": window}]},
    "/api/v0/models": lambda window: {"data": [{"id": "small", "loaded_context_length": window}]},
    "/props": lambda window: {"default_generation_settings": {"n_ctx": window}},
}


@dataclass
class SmallServer:
    """It drops the oldest messages until the rest fit, and tells its window only once it has loaded the model."""

    window: int
    tells_at: str = ""
    bytes_a_token: int = 4
    cut: list[bool] = field(default_factory=list)  # for each request

    async def chat(self, request):
        messages = (await request.json())["messages"]
        sent = len(messages)
        while self.tokens(messages) > self.window and len(messages) > 2:
            del messages[1]
        self.cut.append(len(messages) < sent or self.tokens(messages) > self.window)
        choice = {"index": 0, "message": {"content": f"Answer {len(self.cut)}."}, "finish_reason": "stop"}
        usage = {"prompt_tokens": min(self.tokens(messages), self.window), "completion_tokens": 3}
        return web.json_response({"choices": [choice], "usage": usage})

    def tokens(self, messages):
        return len(json.dumps(messages, ensure_ascii=False).encode()) // self.bytes_a_token

    async def tell(self, request):
        if not self.cut or request.path != f"/openai{self.tells_at}":
            raise web.HTTPNotFound
        return web.json_response(TELLINGS[self.tells_at](self.window))

    def was_cut(self, turn):
        return self.cut[int(turn.text.split()[1].rstrip(".")) - 1]


@asynccontextmanager
async def serving(chat, server):
    app = web.Application()
    app.add_routes([web.post("/openai/v1/chat/completions", server.chat), web.get("/{path:.*}", server.tell)])
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    chat.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    chat.start("openai")
    try:
        yield server
    finally:
        await runner.cleanup()


@pytest.mark.slow
@pytest.mark.parametrize("tells_at", [*TELLINGS, ""])
async def test_no_answer_comes_from_a_cut_request_and_the_start_is_summarised(chat, tells_at):
    async with serving(chat, SmallServer(4096, tells_at)) as server:
        answers = [await chat.ask(f"Recipe {number}. {RECIPE}") for number in range(14)]
    assert not any(map(server.was_cut, answers))
    assert (await chat.stored()).summary
    assert sum(server.cut) == (0 if tells_at else 1)


@pytest.mark.parametrize("tells_at", ["/api/ps", ""])
async def test_a_first_question_that_is_too_long_for_the_window_is_refused_and_not_guessed_at(chat, tells_at):
    async with serving(chat, SmallServer(2048, tells_at)):
        turn = await chat.ask(RECIPE * 12)
    assert not turn.text and "too long" in str(turn.notice)


@pytest.mark.slow
@pytest.mark.parametrize(("text", "bytes_a_token"), [("Замешайте тесто и подождите. " * 60, 9), ("=" * 4000, 16)])
async def test_text_that_takes_few_tokens_does_not_pass_for_cut(chat, text, bytes_a_token):
    async with serving(chat, SmallServer(100_000, bytes_a_token=bytes_a_token)) as server:
        for _ in range(8):
            await chat.ask(text)
    assert len(server.cut) == 8 and not (await chat.stored()).summary
