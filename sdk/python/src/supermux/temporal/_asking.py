"""A client's way to send a prompt to a `SessionWorkflow` and wait for its outcome."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar

from temporalio.client import WorkflowHandle, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.service import RPCError, RPCStatusCode

from ._keeping import is_still_open
from ._session_workflow import SessionWorkflow
from ._types import Outcome, Prompt, refusal

T = TypeVar("T")

LONGEST_PAUSE_SECONDS = 2
# The server is down or busy, or no worker is there to answer.
PASSING = (
    RPCStatusCode.CANCELLED,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.FAILED_PRECONDITION,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.UNKNOWN,
)


async def ask(session: WorkflowHandle[SessionWorkflow, Any], prompt: str | Prompt) -> Outcome:
    """Sends a prompt, and waits until it has ended, also through an outage. Cancelling this cancels no work.

    It polls, because Temporal lets only ten Updates wait in a workflow, and `respond` must always get through.
    """
    given = Prompt(prompt) if isinstance(prompt, str) else prompt
    keyed = replace(given, id=given.id or str(uuid.uuid4()))
    try:
        id = await _patiently(lambda: session.execute_update(SessionWorkflow.send, keyed))
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            raise refusal("session_closed", f"no workflow {session.id} is open") from error
        raise
    pause, is_open = 0.05, True
    while (outcome := await _patiently(lambda: session.query(SessionWorkflow.outcome, id))) is None:
        if not is_open:
            raise refusal("session_closed", "the workflow was ended before the prompt had an outcome")
        await asyncio.sleep(pause := min(1.5 * pause, LONGEST_PAUSE_SECONDS))
        is_open = await _patiently(lambda: is_still_open(session))
    return outcome


async def _patiently(call: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await call()
        except WorkflowUpdateRPCTimeoutOrCancelledError:
            # Temporal raises this for the caller's own cancellation too.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
        except RPCError as error:
            if error.status not in PASSING:
                raise
        await asyncio.sleep(LONGEST_PAUSE_SECONDS / 4)
