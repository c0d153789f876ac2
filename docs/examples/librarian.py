"""Serves a small pydantic-ai agent over AG-UI. docs/remote-agents.md says how to run it."""

from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

agent = Agent("openai-chat:qwen3", instructions="You are a librarian.", output_type=[str, DeferredToolRequests])


@agent.tool_plain
def find_book(title: str) -> str:
    """Say where a book is."""
    return f"{title} is on shelf F-12."


@agent.tool_plain(requires_approval=True)
def cancel_reservation(reservation: str) -> str:
    """Cancel a reservation."""
    return f"Cancelled {reservation}."


async def run(request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)


app = Starlette(routes=[Route("/", run, methods=["POST"])])
