"""The sources that answers cite, the files that providers make, and the tools that they run."""

import json

import pytest

from bot.core.services.transcripts import conversation_json, conversation_markdown
from bot.domain.answers import readable_answer, sources_of
from bot.domain.calls import MAX_FILE_BYTES
from bot.domain.records import Action
from bot.domain.turns import Source, TurnState
from bot.store import posts, transfer
from harness.in_process import ALICE, GUILD, until
from rig.backend import API_KEY
from rig.bodies import completion, drawing, encoded, message, noise, output_text, response, text_block
from rig.script import Fail, Pause, Raw, Say

A, B, C = (f"https://{name}.example/page" for name in "abc")
PLOT = noise()
DATA_URL = f"data:image/png;base64,{encoded(PLOT)}"


def web(url):
    return {"type": "web_search_result_location", "url": url, "title": url[8].upper(), "encrypted_index": "i"}


def in_container(file_id, name):
    return {"type": "container_file_citation", "container_id": "box", "file_id": file_id, "filename": name}


def interpreter(*outputs):
    return {"type": "code_interpreter_call", "id": "ci", "status": "completed", "code": "go()", "outputs": outputs}


def execution(*file_ids):
    content = [{"type": "bash_code_execution_output", "file_id": file_id} for file_id in file_ids]
    result = {"type": "bash_code_execution_result", "stdout": "ok", "return_code": 0, "content": content}
    use = {"type": "server_tool_use", "id": "s", "name": "bash_code_execution", "input": {"command": "make"}}
    return use, {"type": "bash_code_execution_tool_result", "tool_use_id": "s", "content": result}


async def answer(chat, dialect, *steps, **settings):
    chat.start(dialect, **settings)
    chat.backend.will(*steps)
    return await chat.ask()


def files_of(turn):
    return {file.name: file.data for call in turn.calls for file in call.files}


CITING = {
    "anthropic": (
        "anthropic",
        message(text_block("One.\n", web(A)), text_block("Two.", web(B), web(A), web(B)), text_block(" End.")),
        "One. [1]\nTwo. [1] [2] End.",
        [Source(1, "A", A), Source(2, "B", B)],
    ),
    "responses": (
        "responses",
        response(
            output_text(
                f"One. Two. ([a.example]({A})) See [this]({B}).",
                {"type": "file_citation", "filename": "notes.pdf", "file_id": "f", "index": 4},
                {"type": "url_citation", "url": A, "title": "A"},
            )
        ),
        f"One. [1] Two. [2] See [this]({B}).",
        [Source(1, "notes.pdf"), Source(2, "A", A)],
    ),
    "openrouter": (
        "openai",
        completion({"annotations": [{"url_citation": {"url": A, "title": API_KEY}}] * 2}, {"content": "One."}),
        "One.",
        [Source(1, "rig•••••", A)],
    ),
    "perplexity": (
        "openai",
        completion(
            *({"content": piece} for piece in ("One[", "2][3] `list[1]` [9]")),
            citations=[A, B, C],
            search_results=[{"url": C, "title": "C"}],
        ),
        "One[2][3] `list[1]` [9]",
        [Source(2, "", B), Source(3, "C", C)],
    ),
}


@pytest.mark.parametrize("provider", CITING)
async def test_sources_are_numbered_stored_and_exported(chat, provider):
    dialect, body, text, sources = CITING[provider]
    turn = await answer(chat, dialect, body)
    assert (readable_answer(turn), sources_of(turn)) == (text, sources)
    (exported,) = json.loads(conversation_json("", [turn]))["messages"]
    assert [Source(**source) for source in exported["sources"]] == sources
    assert text in conversation_markdown("", [turn]) and sources[-1].url in conversation_markdown("", [turn])


MAKING = {
    "image generation": ("responses", response(drawing(PLOT))),
    "code interpreter": ("responses", response(interpreter({"type": "image", "url": DATA_URL}))),
    "images": ("openai", completion(*[{"images": [{"image_url": {"url": DATA_URL}}]}] * 2)),
    "content part": ("openai", completion({"content": [{"type": "image_url", "image_url": {"url": DATA_URL}}]})),
    "markdown": ("openai", completion({"content": f"![image]({DATA_URL})"})),
    "markdown in pieces": ("openai", completion(*({"content": c} for c in ["![", *f"a]({DATA_URL})"]))),
    "markdown in a response": ("responses", response(output_text(f"![image]({DATA_URL})"))),
    "groq": (
        "openai",
        completion({"executed_tools": [{"index": 0, "type": "python", "code_results": [{"png": encoded(PLOT)}]}]}),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("way", MAKING)
async def test_a_picture_is_a_whole_answer_and_its_base64_goes_nowhere(chat, way):
    turn = await answer(chat, *MAKING[way])
    assert turn.state is TurnState.DONE and list(files_of(turn).values()) == [PLOT]
    await chat.ask()
    assert "iVBOR" not in str(turn) + chat.last_request and "is attached" in turn.calls[0].result


@pytest.mark.slow
async def test_a_large_picture_goes_back_scaled_and_only_the_newest_do(chat):
    large = noise(1100)
    assert files_of(await answer(chat, "responses", response(drawing(large)), vision=True)) == {"image.png": large}
    await chat.ask("bluer")
    assert chat.last_request.count("input_image") == 1 and len(chat.last_request) < len(large) / 2
    for side in range(4, 8):
        chat.backend.will(response(drawing(noise(side))))
        await chat.ask()
    await chat.ask()
    assert chat.last_request.count("input_image") == 3 and len(chat.last_request) < 9000


async def test_a_made_picture_that_does_not_fit_the_context_stays_out(chat):
    await answer(chat, "responses", response(drawing(PLOT)), vision=True, context_tokens=1000)
    assert (await chat.ask()).text == "Fine." and "input_image" not in chat.last_request


async def test_files_in_a_container_are_fetched_once_and_their_links_become_names(chat):
    chat.backend.files = {"f1": ("", PLOT), "f2": ("", b"1,2")}
    text = "[The plot](sandbox:/mnt/data/p.png), [sums 1.csv](sandbox:/mnt/data/sums%201.csv), sandbox:/mnt/data/x.txt."
    said = output_text(text, in_container("f1", "p.png"), in_container("f2", "../sums 1.csv"))
    turn = await answer(chat, "responses", response(interpreter({"type": "image", "url": DATA_URL}), said))
    assert files_of(turn) == {"plot.png": PLOT, "sums 1.csv": b"1,2"}
    assert readable_answer(turn) == "The plot (p.png), sums 1.csv, x.txt."
    assert tuple(map(str, turn.remarks)) == ("x.txt is not attached: the provider did not send it.",)


async def test_a_file_from_an_earlier_turns_container_gets_a_card(chat):
    chat.backend.files = {"f": ("", b"1,2")}
    turn = await answer(chat, "responses", response(output_text("Here.", in_container("f", "sums.csv"))))
    assert files_of(turn) == {"sums.csv": b"1,2"} and turn.calls[0].by_provider


async def test_each_file_of_a_code_execution_is_attached_or_named_with_the_reason(chat):
    chat.backend.files = {f"f{n}": (f"{n}.txt", bytes(n + 1)) for n in range(11)}
    chat.backend.files["huge"] = ("huge.bin", bytes(MAX_FILE_BYTES + 1))
    turn = await answer(chat, "anthropic", message(*execution("gone", *chat.backend.files), text_block("Done.")))
    assert list(files_of(turn)) == [f"{n}.txt" for n in range(10)] and turn.state is TurnState.DONE
    assert tuple(map(str, turn.remarks)) == (
        "gone is not attached: the provider would not hand it over (HTTP 404).",
        "10.txt is not attached: one call can attach 10 files, of 20 MB in all.",
        "huge.bin is not attached: it is larger than 20 MB.",
    )


async def test_a_file_outlives_an_error_after_it(chat):
    chat.backend.files = {"f": ("a.txt", b"a")}
    turn = await answer(chat, "anthropic", Raw(message(*execution("f"), stop_reason=None).data), Fail("boom"))
    assert files_of(turn) == {"a.txt": b"a"} and "boom" in str(turn.notice)


async def test_a_file_that_a_stop_leaves_unfetched_is_named(chat):
    chat.start("anthropic")
    chat.backend.will(message(*execution("f"), text_block("Saved."), stop_reason=None), Pause(60))
    await chat.send("hi")
    await until(lambda: any(live.turn.text for live in chat.core.dispatcher.live))
    chat.core.dispatcher.live[0].stop()
    assert tuple(map(str, (await chat.answer()).remarks)) == (
        "f is not attached: the reply ended before it was fetched.",
    )


@pytest.mark.parametrize(
    "text",
    [
        "I run it in the sandbox:",
        "`scp me@sandbox:/var/log/app.log /tmp`",
        "Wow! Write ![a](data:image/png;base64,iVBOR...) or ![b](https://example.org/b.png)! ![c",
    ],
)
async def test_text_that_only_resembles_a_link_or_a_picture_stays(chat, text):
    turn = await answer(chat, "openai", Say(text))
    assert (readable_answer(turn), turn.remarks) == (text, ())


@pytest.mark.parametrize(("url", "reason"), [("data:image/png;base64,A", "damaged"), (A, "only its address")])
async def test_a_picture_that_cannot_be_had_is_named(chat, url, reason):
    turn = await answer(chat, "openai", completion({"images": [{"image_url": {"url": url}}]}))
    assert reason in str(turn.remarks[0]) and turn.calls[0].state == "failed"


@pytest.mark.slow
@pytest.mark.both_engines
@pytest.mark.parametrize("erasure", ["card", "thread", "server", "forget", "retry"])
@pytest.mark.parametrize("flagged", [False, True])
async def test_made_files_go_with_their_answer_unless_flagged(chat, erasure, flagged):
    turn = await answer(chat, "responses", response(drawing(PLOT)))
    await chat.db.write(posts.save, 77, turn.id, [0], [turn.calls[0].id])
    if flagged:
        await chat.review(turn.calls[0].id, Action.FLAG)
    match erasure:
        case "card":
            await chat.core.eraser.delete_message(77)
        case "thread" | "server":
            await chat.core.eraser.delete_place(GUILD, chat.place.id if erasure == "thread" else None)
        case "retry":
            await chat.core.controls.retry(ALICE, chat.place)
            await chat.answer()
        case "forget":
            await chat.core.eraser.forget(ALICE.member.id)
    assert await chat.db.read(transfer.count, "call_files") == (2 if flagged else 0)


async def test_a_hidden_picture_does_not_go_back(chat):
    turn = await answer(chat, "responses", response(drawing(PLOT)), vision=True)
    await chat.review(turn.calls[0].id, Action.HIDE)
    await chat.ask()
    assert "input_image" not in chat.last_request and "heron" not in chat.last_request


SEARCHED = {"index": 0, "type": "search", "arguments": '{"query": "tides"}'}
EXITED = {"stdout": "a.txt", "stderr": "oops", "outcome": {"type": "exit", "exit_code": 2}}
HOSTED = {
    "groq": (
        completion({"executed_tools": [SEARCHED]}, {"executed_tools": [SEARCHED | {"output": "Noon."}]}),
        ("search", "tides", "Noon.", "done"),
    ),
    "shell": (
        response(
            {"type": "shell_call", "id": "1", "call_id": "c", "action": {"commands": ["ls", "x"], "timeout_ms": 9}},
            {"type": "shell_call_output", "id": "2", "call_id": "c", "output": [EXITED]},
        ),
        ("shell", "ls\nx", "a.txt\noops\nExit code 2.", "failed"),
    ),
    "tool search": (
        response(
            {"type": "tool_search_call", "id": "1", "call_id": None, "arguments": {"paths": "crm"}},
            {"type": "tool_search_output", "id": "2", "call_id": None, "tools": [{"name": "find"}]},
        ),
        ("tool_search", "crm", "find", "done"),
    ),
    "program": (
        response(
            {"type": "program", "id": "1", "call_id": "c", "code": "1+1"},
            {"type": "program_output", "id": "2", "call_id": "c", "result": "2"},
        ),
        ("program", "1+1", "2", "done"),
    ),
    "mcp": (
        response({"type": "mcp_call", "id": "1", "name": "echo", "arguments": '{"a": "b"}', "error": "down"}),
        ("echo", "b", "down", "failed"),
    ),
    "blocked drawing": (
        response(drawing(PLOT) | {"result": None, "status": "failed", "error": {"message": "Blocked."}}),
        ("image_generation", "a heron", "Blocked.", "failed"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("tool", HOSTED)
async def test_a_tool_that_the_provider_runs_has_its_query_and_result(chat, tool):
    body, expected = HOSTED[tool]
    (call,) = (await answer(chat, "openai" if tool == "groq" else "responses", body)).calls
    assert (call.name, call.query, call.result, call.state) == expected and call.by_provider
    assert (await chat.ask()).text == "Fine."
