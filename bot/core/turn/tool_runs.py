"""This module runs the tool calls of one round, each under the server's rule for its tool."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from bot.core.feature import Features
from bot.core.live import LiveTurn
from bot.core.masking import Masker
from bot.core.policy.fetches import FetchGuard
from bot.core.ports import FrontEnd
from bot.core.tasks import Locks, wait_at_most
from bot.core.turn.saving import TurnSaver
from bot.domain import clock
from bot.domain.agents import Agent, server_tool_name
from bot.domain.calls import CallState, ToolCall
from bot.domain.errors import QueueFull, Refusal, StorageError, ToolCrash, ToolError
from bot.domain.fairness import timeout_of_work
from bot.domain.history import DIRECT
from bot.domain.phrases import Phrase, sentences
from bot.domain.prompts import Prompt
from bot.domain.records import Action, CallRecord
from bot.domain.rules import Limits, Rule, ServerRules
from bot.domain.text import Json, as_text, clip, json_object
from bot.domain.tools import WEB_FETCH, Output, Tool, Toolbox, TurnContext
from bot.store import calls, servers, whole_files
from bot.store.database import Database
from bot.store.moderation import grants, records, reviews

log = logging.getLogger(__name__)
MAX_RESULT = 20_000  # characters
_SLOW_START = 120  # seconds
_NOT_RUN = {
    CallState.DENIED: Phrase("A moderator denied this call, so it was not run."),
    CallState.EXPIRED: Phrase("The request for approval expired without an answer, so the call was not run."),
}


class _NotRun(Exception):
    """Ends a call that was denied or has expired, with the reason that the model and the members read."""

    def __init__(self, state: CallState, reason: Phrase) -> None:
        super().__init__(reason)
        self.state = state
        self.reason = reason


class _Files(dict[str, str]):
    """Holds the whole texts of a thread's files by name. Unlike a plain dict, it can be held weakly."""


@dataclass(frozen=True)
class ToolRuns:
    """Offers a turn its tools, and checks, holds and runs the calls that the model makes."""

    _db: Database
    _saver: TurnSaver
    _toolbox: Toolbox
    _masker: Masker
    _limits: Limits
    _front_end: FrontEnd
    _features: Features
    _fetches: FetchGuard
    _files_in_use: WeakValueDictionary[int, _Files] = field(default_factory=WeakValueDictionary)
    _reading_files: Locks = field(default_factory=Locks)

    async def equip(self, prompt: Prompt, live: LiveTurn) -> Prompt:
        """Offer the agent's tools and the features', except what the server denies."""
        agent = prompt.agent
        if not agent.abilities.tools:
            return prompt
        of_features = [tool for feature in self._features for tool in await feature.tools(live, agent)]
        if not (agent.tools or agent.server_tools or of_features):
            return prompt
        rules = await self._db.read(servers.rules, live.conversation.guild_id)
        # After a restart, a call that is open, and may have been approved, must not fail for a server's slow start.
        await self._toolbox.wait_for_servers([call.name for call in live.turn.calls if not call.settled], _SLOW_START)
        theirs = {server_tool_name(tool): tool for tool in agent.server_tools}
        ours = [tool for tool in await self._toolbox.select(agent.tools) if tool.name not in theirs]
        taken = {*theirs, *(tool.name for tool in ours)}
        ours += [tool for tool in of_features if tool.name not in taken]
        # A call that waits for a moderator needs its card.
        ours = [replace(tool, quiet=False) if rules.rule_for(tool.name, agent) is Rule.ASK else tool for tool in ours]
        if live.turn.draft:  # which must change nothing, and has no card on which a call could be approved
            ours = [tool for tool in ours if tool.reads_only and rules.rule_for(tool.name, agent) is Rule.ALLOW]
            theirs = {}
        if live.withheld:
            ours = [tool for tool in ours if tool.quiet]
            theirs = {}
        return replace(
            prompt,
            tools=tuple(tool for tool in ours if rules.rule_for(tool.name, agent) is not Rule.DENY),
            server_tools=tuple(tool for name, tool in theirs.items() if rules.rule_for(name, agent) is not Rule.DENY),
            missing_servers=() if live.withheld else await self._missing_servers(live, agent, rules),
        )

    async def _missing_servers(self, live: LiveTurn, agent: Agent, rules: ServerRules) -> tuple[str, ...]:
        """Tell the members of each MCP server whose tools the turn goes without, and return their names."""
        patterns = [pattern for pattern in agent.tools if rules.rule_for(pattern, agent) is not Rule.DENY]
        missing = await self._toolbox.report_missing(patterns, live.conversation.guild_id)
        for server in missing:
            if server.is_starting:
                remark = Phrase("The agent lacks the tools of {name}, which is still starting. Ask again in a moment.")
            else:
                remark = Phrase("The agent lacks the tools of {name}, which is unavailable.")
            live.remark(remark.with_values(name=server.name))
        return tuple(server.name for server in missing)

    async def run(self, live: LiveTurn, prompt: Prompt, due: Sequence[ToolCall]) -> None:
        offered = {tool.name: tool for tool in prompt.tools}
        try:
            async with asyncio.TaskGroup() as group:
                for call in due:
                    group.create_task(self._settle(live, prompt.agent, offered, call.id))
        except* (StorageError, Refusal) as errors:
            raise errors.exceptions[0] from None

    async def _settle(self, live: LiveTurn, agent: Agent, offered: Mapping[str, Tool], call_id: int) -> None:
        try:
            if live.call(call_id).by_provider:
                await self._approve_for_the_provider(live, agent, call_id)
                return
            tool, arguments = await self._authorise(live, agent, offered, call_id)
            async with tool.queue.slot() if tool.queue else nullcontext():
                await self._front_end.ensure_synced(live.conversation)  # the question may have been deleted meanwhile
                await self._rule(live, agent, tool.name)  # and the rule tightened
                output = await self._begin(live, call_id, tool, arguments)
            state = CallState.DONE
        except _NotRun as refusal:
            state = refusal.state
            output = Output(str(refusal.reason), caption=refusal.reason)
        except (ToolError, QueueFull) as error:
            state = CallState.FAILED
            output = Output(str(error) if isinstance(error, ToolCrash) else f"Error: {error}")
        cut = f"\n[cut: the result had {len(output.text):,} characters]"
        result = self._masker.mask(clip(output.text, MAX_RESULT + 1000))
        result = clip(result, MAX_RESULT, cut)
        files = tuple(replace(file, description=self._masker.mask(file.description)) for file in output.files)
        ended = replace(live.call(call_id), state=state, ended_at=clock.now())
        live.put(replace(ended, result=result, caption=output.caption, files=files))
        await self._saver.save(live)

    async def _begin(self, live: LiveTurn, call_id: int, tool: Tool, arguments: Json) -> Output:
        context = await self._context_of(live, tool)
        live.put(replace(live.call(call_id), state=CallState.RUNNING, begun=True, started_at=clock.now()))
        if not tool.reads_only:
            live.note_action()
        await self._saver.save(live)  # first, so that no restart can run it a second time
        return await self._invoke(tool, arguments, context)

    async def _approve_for_the_provider(self, live: LiveTurn, agent: Agent, call_id: int) -> None:
        """Wait for the approval of a call that the provider holds. It runs the call when it is next asked."""
        name = live.call(call_id).name
        await self._rule(live, agent, name)
        await self._await_approval(live, call_id, grantable=False, for_asker=False)
        await self._rule(live, agent, name)  # which may have been tightened meanwhile
        live.put(replace(live.call(call_id), started_at=clock.now()))

    async def _authorise(
        self, live: LiveTurn, agent: Agent, offered: Mapping[str, Tool], call_id: int
    ) -> tuple[Tool, Json]:
        """Return the tool and its arguments, once the call has all the approvals that it needs."""
        call = live.call(call_id)
        rule = await self._rule(live, agent, call.name)
        if call.name not in offered:
            raise ToolError(f"there is no tool named {call.name}. The tools are: {', '.join(offered) or 'none'}.")
        arguments = json_object(call.arguments.strip() or "{}")
        if arguments is None:
            raise ToolError("the arguments are not a valid JSON object.")
        tool = offered[call.name]
        await self._toolbox.check(tool, arguments)
        if call.state is CallState.WAITING:
            await self._await_approval(live, call_id, grantable=call.grantable, for_asker=call.for_asker)
        elif call.state is CallState.RUNNING:
            address = as_text(arguments.get("url")) if tool.name == WEB_FETCH else ""
            may_leak = bool(address) and await self._fetches.needs_consent(live, agent, address)
            if rule is Rule.ASK or agent.holds_for_approval(tool):
                grantable = not (may_leak or agent.holds_for_approval(tool))
                await self._await_approval(live, call_id, grantable=grantable, for_asker=False)
            elif may_leak:
                await self._await_approval(live, call_id, grantable=False, for_asker=True)
        return tool, arguments

    async def _rule(self, live: LiveTurn, agent: Agent, name: str) -> Rule:
        rule = (await self._db.read(servers.rules, live.conversation.guild_id)).rule_for(name, agent)
        if rule is Rule.DENY:
            raise _NotRun(CallState.DENIED, Phrase("This tool is denied on this server, so the call was not run."))
        return rule

    async def _await_approval(self, live: LiveTurn, call_id: int, *, grantable: bool, for_asker: bool) -> None:
        live.put(replace(live.call(call_id), quiet=False))
        if live.turn.draft:
            raise _NotRun(CallState.DENIED, Phrase("This call needs an approval, which cannot be had for this answer."))
        if live.conversation.guild_id == DIRECT and not for_asker:
            raise _NotRun(
                CallState.DENIED, Phrase("This tool needs a moderator's approval, which a direct message cannot get.")
            )
        is_new = live.call(call_id).state is CallState.RUNNING
        if is_new and grantable and (moderator_id := await self._granted_by(live, call_id)):
            await self._db.write(reviews.note_grant, call_id, moderator_id)
            return
        live.put(replace(live.call(call_id), state=CallState.WAITING, grantable=grantable, for_asker=for_asker))
        await self._saver.save(live)
        record = await self._decision_on(live, call_id)
        decided = record.call if record else replace(live.call(call_id), state=CallState.DENIED)
        live.put(replace(live.call(call_id), state=decided.state, decided_by=decided.decided_by))
        if decided.state is not CallState.APPROVED:
            why = _NOT_RUN.get(decided.state, Phrase("The call was not run."))
            if decided.state is CallState.DENIED and decided.decided_by == live.turn.asker.id and for_asker:
                why = Phrase("The member did not allow this address, so it was not fetched.")
            reasons = [r.note for r in record.reviews if r.action is Action.DENY and r.note] if record else []
            given = (Phrase("Their reason: {reason}", {"reason": reason}) for reason in reasons)
            raise _NotRun(decided.state, sentences(why, *given))

    async def _decision_on(self, live: LiveTurn, call_id: int) -> CallRecord | None:
        """Wait for a held call's fate. The database decides it, since clicks, the deadline and restarts meet there."""
        deadline = live.call(call_id).started_at + self._limits.approval_timeout
        while True:
            live.decided.clear()
            if clock.now() >= deadline:
                await self._db.write(calls.expire, call_id)
            elif live.call(call_id).grantable and (moderator_id := await self._granted_by(live, call_id)):
                await self._db.write(reviews.decide, call_id, moderator_id, Action.GRANT)
            record = await self._db.read(records.get, call_id)
            if not isinstance(record, CallRecord):
                return None
            if record.call.state is not CallState.WAITING:
                return record
            await wait_at_most(live.decided, min(5, deadline - clock.now()))

    async def _granted_by(self, live: LiveTurn, call_id: int) -> int | None:
        if live.turn.retried_by:  # the approval was for the asker alone
            return None
        return await self._db.read(grants.granted_by, live.conversation.id, live.turn.asker.id, live.call(call_id).name)

    async def _invoke(self, tool: Tool, arguments: Json, context: TurnContext) -> Output:
        try:
            async with timeout_of_work(self._limits.tool_timeout):
                return await tool.run(arguments, context)
        except TimeoutError:
            raise ToolError(f"the tool timed out after {self._limits.tool_timeout:g} seconds.") from None
        except (ToolError, QueueFull):
            raise
        except Exception as error:
            log.warning("The tool %s raised %s", tool.name, type(error).__name__)  # its text may quote a member
            raise ToolCrash(f"{type(error).__name__}: {error}") from error

    async def _context_of(self, live: LiveTurn, tool: Tool) -> TurnContext:
        """Build a tool's context from stored values alone, because an approved call may run after a restart."""
        turn = live.turn
        thread = live.conversation
        files = await self._files_of(live) if tool.takes_files else {}
        blocklist = (await self._db.read(servers.rules, thread.guild_id)).blocklist
        place = (thread.guild_id, thread.channel_id, thread.id)
        return TurnContext(turn.asker, turn.agent, turn.model, *place, files, blocklist)

    async def _files_of(self, live: LiveTurn) -> _Files:
        """Load the thread's files. Calls that run at once share them, since they can be large."""
        async with self._reading_files[live.id]:
            if (files := self._files_in_use.get(live.id)) is None:
                files = _Files(await self._db.read(whole_files.read, live.conversation, live.id))
                self._files_in_use[live.id] = files
            return files
