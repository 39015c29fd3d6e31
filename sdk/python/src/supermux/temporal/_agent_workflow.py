"""What every workflow with agents has: calls to run them, queries to watch them, and an Update to answer them."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from types import NoneType
from typing import Any

from temporalio import workflow
from temporalio.exceptions import is_cancelled_exception

from ._limits import MAX_LISTED_REQUESTS, MAX_RESPONSE_BYTES, check_size
from ._link import call_briefly
from ._registry import Registry
from ._session import Session, SessionState
from ._steps import RESPOND
from ._types import AgentSpec, Outcome, Prompt, Request, Response, SessionStatus, refusal

ANSWER_TYPES = ("allow", "deny", "action", "answers", "decline")


class AgentWorkflow:
    """The base class of a workflow that runs agents. A subclass with an `__init__` must call this one."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, member in list(vars(cls).items()):
            # `@workflow.run` leaves this mark.
            if getattr(member, "__temporal_workflow_run", False):
                setattr(cls, name, _closing_on_cancellation(member))

    def __init__(self) -> None:
        self._sessions = Registry()

    def session(self, agent: AgentSpec, state: SessionState | None = None) -> Session:
        """A new session, or the one that an earlier run has suspended. Close it, or use it with `async with`."""
        return Session(agent, state, self._sessions)

    async def ask(self, agent: AgentSpec, prompt: str | Prompt) -> Outcome:
        """Runs one prompt in a session of its own, and gives how it ended."""
        async with self.session(agent) as session:
            session._begin(prompt, is_last=True)
            return await session.wait()

    async def _close_sessions(self) -> None:
        await asyncio.gather(*(session.close() for session in list(self._sessions.open.values())))

    @workflow.query
    def status(self) -> list[SessionStatus]:
        """How each open session stands, and whether its machine is away."""
        return [session.status for session in self._sessions.open.values()]

    @workflow.query
    def requests(self) -> list[Request]:
        """The requests that wait for an answer. Past the limit, more appear as these are answered."""
        waiting = [request for session in self._sessions.open.values() for request in session.requests]
        return waiting[:MAX_LISTED_REQUESTS]

    @workflow.update
    async def respond(self, response: Response) -> None:
        """Returns once the machine has stored the answer. The same answer given again succeeds."""
        route = self._sessions.route(response.request_id)
        await call_briefly(route.machine, route.heartbeat_seconds, RESPOND, response, NoneType)

    @respond.validator
    def _check_response(self, response: Response) -> None:
        self._sessions.route(response.request_id)
        check_size("an answer", response.answer, MAX_RESPONSE_BYTES)
        if isinstance(response.answer, dict) and response.answer.get("type") not in ANSWER_TYPES:
            raise refusal("invalid_input", f"an answer's type is one of {', '.join(ANSWER_TYPES)}")


def _closing_on_cancellation(run: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """Temporal cancels only what `run` awaits, and `asyncio.gather` returns before all its tasks have cleaned up."""

    @functools.wraps(run)
    async def guarded(self: AgentWorkflow, *arguments: Any) -> Any:
        try:
            return await run(self, *arguments)
        except BaseException as error:
            if is_cancelled_exception(error):
                await self._close_sessions()
            raise

    return guarded
