"""The ready workflow that holds one conversation, and takes prompts until it is closed."""

import asyncio
import hashlib
import json
from dataclasses import KW_ONLY, dataclass, field, replace

from temporalio import workflow

from . import _limits as limits
from ._agent_workflow import AgentWorkflow
from ._registry import Route
from ._session import Session, SessionState
from ._types import AgentSpec, Failure, Outcome, Prompt, refusal


@dataclass
class Entry:
    """One prompt that the workflow has accepted."""

    id: str
    digest: str
    queued: Prompt | None
    """The prompt, until the session takes it."""
    outcome: Outcome | None = None


@dataclass
class ConversationState:
    entries: list[Entry] = field(default_factory=list)
    is_closing: bool = False
    session: SessionState | None = None
    routes: list[Route] = field(default_factory=list)


@dataclass(frozen=True)
class Conversation:
    agent: AgentSpec
    _: KW_ONLY
    continued: ConversationState | None = None
    """What the workflow hands to its next run."""


# Temporal raises a TypeError for input of the wrong shape, and would otherwise try it again for ever.
@workflow.defn(name="supermux.session", sandboxed=False, failure_exception_types=[TypeError])
class SessionWorkflow(AgentWorkflow):
    @workflow.init
    def __init__(self, conversation: Conversation) -> None:
        super().__init__()
        self._state = conversation.continued or ConversationState()
        self._sessions.routes = self._state.routes

    @workflow.run
    async def run(self, conversation: Conversation) -> None:
        """Ends after `close`. It fails with `machine_lost` if its machine is lost."""
        session = self.session(conversation.agent, self._state.session)
        try:
            await self._converse(conversation, session)
        except asyncio.CancelledError:
            await self._end(session, Failure("cancelled", "the workflow was cancelled"))
            raise
        await self._end(session, Failure("machine_lost", "the session's machine was lost before this was sent"))
        if lost := self._lost():
            lost.result()

    @workflow.update
    def send(self, prompt: Prompt) -> str:
        """Queues a prompt, and gives its id for `outcome`."""
        id = _id_of(prompt)
        if self._find(id) is None:
            self._state.entries.append(Entry(id, _digest(prompt), prompt))
        return id

    @send.validator
    def _check_prompt(self, prompt: Prompt) -> None:
        limits.check_prompt(replace(prompt, id=_id_of(prompt)))
        if earlier := self._find(_id_of(prompt)):
            if earlier.digest != _digest(prompt):
                raise refusal("idempotency_conflict", "that id was used for another prompt")
            return
        if self._state.is_closing or self._lost():
            raise refusal("session_closed", "the session takes no more prompts")
        queued = [entry.queued for entry in self._state.entries if entry.queued]
        if len(queued) >= limits.MAX_SESSION_QUEUE or limits.size([*queued, prompt]) > limits.MAX_QUEUED_BYTES:
            most = f"{limits.MAX_SESSION_QUEUE} prompts, and {limits.MAX_QUEUED_BYTES:,} bytes"
            raise refusal("queue_full", f"a session queues at most {most}")

    @workflow.signal
    def close(self) -> None:
        """Ends the workflow once the queued prompts have ended."""
        self._state.is_closing = True

    @workflow.query
    def outcome(self, prompt_id: str) -> Outcome | None:
        """How that prompt has ended, or None while it has not."""
        if entry := self._find(prompt_id):
            return entry.outcome
        raise refusal("task_not_found", f"none of the last {limits.MAX_KEPT_OUTCOMES} prompts has that id")

    async def _converse(self, conversation: Conversation, session: Session) -> None:
        is_history_long = workflow.info().is_continue_as_new_suggested
        running: asyncio.Task[None] | None = None

        def has_news() -> bool:
            return running.done() if running else self._state.is_closing or bool(self._unfinished())

        while not self._lost() and (running or self._unfinished() or not self._state.is_closing):
            if is_history_long():
                await self._continue_as_new(conversation, session)
            if running is None and (unfinished := self._unfinished()):
                running = self._start(unfinished[0], session)
            await workflow.wait_condition(lambda: has_news() or is_history_long())
            if running and running.done():
                running.result()
                running = None

    def _start(self, entry: Entry, session: Session) -> asyncio.Task[None]:
        async def finish() -> None:
            entry.outcome = await session.wait()
            self._forget_the_oldest()

        if entry.queued:
            session._begin(entry.queued)
            entry.queued = None
        return asyncio.create_task(finish())

    async def _continue_as_new(self, conversation: Conversation, session: Session) -> None:
        self._state.session = await session.suspend()
        await workflow.wait_condition(workflow.all_handlers_finished)
        workflow.continue_as_new(replace(conversation, continued=self._state))

    async def _end(self, session: Session, cause: Failure) -> None:
        self._state.is_closing = True
        await session.close()
        for entry in self._unfinished():
            if entry.queued:
                entry.outcome = Outcome(state="cancelled", session_id=session.id, machine=session.machine, error=cause)
        await workflow.wait_condition(workflow.all_handlers_finished)

    def _unfinished(self) -> list[Entry]:
        return [entry for entry in self._state.entries if entry.outcome is None]

    def _lost(self) -> Outcome | None:
        return next((it.outcome for it in self._state.entries if it.outcome and it.outcome.state == "lost"), None)

    def _find(self, id: str) -> Entry | None:
        return next((entry for entry in self._state.entries if entry.id == id), None)

    def _forget_the_oldest(self) -> None:
        """The state has to fit in the next run's input. The machine still has each answer."""
        entries, room = self._state.entries, limits.MAX_KEPT_ANSWER_BYTES
        del entries[: max(0, len(entries) - len(self._unfinished()) - limits.MAX_KEPT_OUTCOMES)]
        for entry in reversed(entries):
            if entry.outcome and entry.outcome.text and (room := room - limits.size(entry.outcome.text)) < 0:
                entry.outcome = replace(entry.outcome, text="", truncated=True)


def _id_of(prompt: Prompt) -> str:
    """Temporal spots a repeated Update only within one run. As a prompt's id, the Update's id outlasts the run."""
    update = workflow.current_update_info()
    assert update
    return prompt.id or update.id


def _digest(prompt: Prompt) -> str:
    return hashlib.sha256(json.dumps([prompt.text, prompt.output_schema], sort_keys=True).encode()).hexdigest()[:16]
