"""Makes a tool of a Python function. The model sees the name, the docstring, and a schema of the annotations."""

import inspect
import pkgutil
import sys
from collections.abc import AsyncIterable, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, ValidationError, create_model

from bot.domain.errors import SetupError, ToolError
from bot.domain.text import Json
from bot.domain.tools import Output, Tool, TurnContext
from bot.tools.blocking import in_thread
from bot.tools.results import ResultConverter


def function_tool(function: Callable[..., Any], name: str = "") -> Tool:
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    wants_context = [key for key in parameters if _is_context(hints.get(key))]
    fields: Json = {
        key: (hints.get(key, Any), ... if parameter.default is parameter.empty else parameter.default)
        for key, parameter in parameters.items()
        if key not in wants_context
    }
    model = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)

    async def run(arguments: Json, context: TurnContext) -> Output:
        try:
            values = dict(model.model_validate(arguments)) | dict.fromkeys(wants_context, context)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            raise ToolError(f"the arguments do not fit. {'; '.join(faults)}") from None
        return await _output_of(partial(function, **values))

    schema = {key: value for key, value in model.model_json_schema().items() if key != "title"}
    for key, described in schema["properties"].items():
        if described.get("title") == key.replace("_", " ").title():  # which would only cost tokens
            del described["title"]
    return Tool(name or function.__name__, inspect.getdoc(function) or "", schema, run, takes_files=bool(wants_context))


async def _output_of(call: Callable[[], object]) -> Output:
    converter = ResultConverter()

    def convert(result: object) -> Output | Awaitable[object] | AsyncIterable[object]:
        if isinstance(result, Awaitable | AsyncIterable):
            return result
        return converter.output(result)

    try:
        if inspect.iscoroutinefunction(call):
            result = convert(call())
        else:
            result = await in_thread(lambda: convert(call()))  # one thread for both: a database's cursor is tied to it
        while isinstance(result, Awaitable):
            awaited = await result
            result = Output(awaited) if type(awaited) is str else await in_thread(partial(convert, awaited))
        return result if isinstance(result, Output) else await converter.streamed_output(result)
    finally:
        converter.abandon()


def _is_context(hint: object) -> bool:
    if get_origin(hint) is Annotated:
        return _is_context(get_args(hint)[0])
    return hint in (TurnContext, TurnContext | None)


def imported_tool(path: str) -> Tool:
    """Import `module:function` as a tool. The module may be a file in the working folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return function_tool(pkgutil.resolve_name(path), path.rpartition(":")[2])
    except Exception as error:
        raise SetupError(f"Cannot load the tool `{path}`: {type(error).__name__}: {error}") from None
