"""The steps, as a worker carries them out. Each is safe to repeat, and one that is cancelled just leaves."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from .._error import SupermuxError
from ..protocol import TaskSnapshot
from . import _steps as steps
from ._keeping import mark, unmark_with_descendants
from ._limits import MAX_PAGE_BYTES, cut
from ._slots import Slots
from ._store import Store, Unavailable
from ._submission import submit_to
from ._summaries import error_line, progress_of
from ._types import Machine, Response

# The errors that may pass, or that leave open whether the call took effect. All others are final.
PASSING = {
    "cancel_failed",
    "coordinator_unavailable",
    "core_closed",
    "keeper_unconfirmed",
    "queue_full",
    "storage_failed",
    "storage_full",
}


class Activities:
    def __init__(self, store: Store, slots: Slots, machine: Machine) -> None:
        self._store, self._slots, self._machine = store, slots, machine
        self._cwd = os.getcwd()
        self._submitting: dict[str, asyncio.Task[str]] = {}
        self._cancelled_keys: set[str] = set()

    @property
    def of_own_queue(self) -> list[Callable[..., Any]]:
        return [self.submit, self.wait, self.respond, self.cancel, self.release, self.ping, self.read]

    @activity.defn(name=steps.PLACE)
    async def place(self, place: steps.Place) -> steps.Placement:
        if self._store.is_replaced or not self._slots.reserve(place.session_id, place.hold_seconds):
            raise _failure("machine_full", f"the machine {self._machine.name} has no free slot")
        return steps.Placement(self._machine, self._slots.total, self._cwd)

    @activity.defn(name=steps.SUBMIT)
    async def submit(self, submit: steps.Submit) -> str:
        async with _step():
            if submit.key in self._cancelled_keys:
                raise SupermuxError("cancelled", "the prompt was cancelled")
            if (storing := self._submitting.get(submit.key)) is None:
                self._submitting[submit.key] = storing = asyncio.create_task(self._store_prompt(submit))
                storing.add_done_callback(lambda done: done.cancelled() or done.exception())
            # The coordinator may store the prompt after this attempt has left, and `cancel` has to wait for that.
            return await asyncio.shield(storing)

    @activity.defn(name=steps.WAIT)
    async def wait(self, wait: steps.Wait) -> steps.Progress:
        async with _step():
            revision, has_resumed = None, False
            while True:
                task: TaskSnapshot = await self._store.call("tasks.get", taskId=wait.task_id, afterRevision=revision)
                now, revision = progress_of(task, self._machine, wait.answer_bytes), task["revision"]
                if now.held == "environment_required" and not has_resumed:
                    has_resumed = True
                    await self._give_environment(task["sessionId"])
                if now.outcome or ([it.id for it in now.requests], now.held) != (wait.request_ids, wait.held):
                    return now

    @activity.defn(name=steps.RESPOND)
    async def respond(self, response: Response) -> None:
        async with _step():
            given = response.answer
            answer = {"type": "allow" if given else "deny"} if isinstance(given, bool) else given
            await self._store.call("requests.respond", requestId=response.request_id, answer=answer)

    @activity.defn(name=steps.CANCEL)
    async def cancel(self, cancel: steps.Cancel) -> steps.Progress:
        """Gives no outcome if the prompt was never stored."""
        async with _step():
            if task_id := cancel.task_id or await self._stop_submit(cancel):
                ended = await self._store.call("tasks.cancel", taskId=task_id)
                return progress_of(ended, self._machine, cancel.answer_bytes)
            return steps.Progress()

    @activity.defn(name=steps.RELEASE)
    async def release(self, session_id: str) -> None:
        async with _step():
            try:
                await self._store.call("sessions.close", sessionId=session_id, mode="shutdown")
                await unmark_with_descendants(self._store, session_id)
            except SupermuxError as error:
                if error.code != "session_not_found":
                    raise

    @activity.defn(name=steps.PING)
    async def ping(self) -> None:
        try:
            await self._store.call("sessions.list", page={"limit": 1})
        except (SupermuxError, Unavailable) as error:
            raise _failure("coordinator_unavailable", str(error)) from None

    @activity.defn(name=steps.READ)
    async def read(self, read: steps.Read) -> steps.Page:
        async with _step():
            if read.what == "request":
                whole = json.dumps(await self._store.call("requests.get", requestId=read.id))
            else:
                whole = _answer_of(await self._store.call("tasks.get", taskId=read.id))
            text = cut(whole[read.offset :], MAX_PAGE_BYTES)
            return steps.Page(text, is_last=read.offset + len(text) >= len(whole))

    async def _store_prompt(self, submit: steps.Submit) -> str:
        try:
            info = activity.info()
            task_id = await submit_to(self._store, submit, mark(info.namespace, info.workflow_id or ""))
            # The task has to be counted before its reservation goes. A failure to count is no refusal of the prompt.
            with suppress(SupermuxError):
                await self._slots.recount()
            return task_id
        finally:
            self._slots.unreserve(submit.session_id)
            del self._submitting[submit.key]

    async def _stop_submit(self, cancel: steps.Cancel) -> str | None:
        """Bars a `submit` that has yet to begin, waits for one that has, and gives the task that came of it."""
        self._cancelled_keys.add(cancel.key)
        if storing := self._submitting.get(cancel.key):
            await asyncio.wait([storing])
        self._slots.unreserve(cancel.session_id)
        try:
            session = await self._store.call("sessions.get", sessionId=cancel.session_id)
        except SupermuxError as error:
            if error.code == "session_not_found":
                return None
            raise
        newest: str | None = session.get("newestTaskId")
        return None if newest == cancel.previous_task_id else newest

    async def _give_environment(self, session_id: str) -> None:
        """A reboot takes the environment of a session whose prompt was still queued."""
        # If the agent cannot start, the task says so.
        with suppress(SupermuxError):
            options = {"environment": await self._store.environment()}
            await self._store.call("sessions.resume", sessionId=session_id, options=options)


def _answer_of(task: TaskSnapshot) -> str:
    if error := task.get("error"):
        raise SupermuxError(error["code"], error["message"])
    if task["state"] != "completed":
        raise SupermuxError("session_busy", f"task {task['taskId']} has not ended")
    return task["text"]


@asynccontextmanager
async def _step() -> AsyncIterator[None]:
    """Sends heartbeats, and tells Temporal which errors are final."""
    heartbeats = asyncio.create_task(_send_heartbeats())
    try:
        yield
    except asyncio.CancelledError:
        if (why := activity.cancellation_details()) and why.cancel_requested:
            raise
        raise _failure("worker_left", "the worker is stopping, or the attempt has timed out") from None
    except Unavailable as error:
        raise _failure("coordinator_unavailable", str(error)) from None
    except SupermuxError as error:
        raise _failure(error.code, error.message, is_final=error.code not in PASSING) from None
    finally:
        heartbeats.cancel()


async def _send_heartbeats() -> None:
    # Temporal's worker holds them back, and sends one in four fifths of the timeout.
    while timeout := activity.info().heartbeat_timeout:
        await asyncio.sleep(timeout.total_seconds() / 4)
        activity.heartbeat()


def _failure(code: str, message: str, *, is_final: bool = False) -> ApplicationError:
    """It is benign, which keeps a traceback out of the worker's log: the workflow reports it."""
    category = ApplicationErrorCategory.BENIGN
    return ApplicationError(error_line(message), type=code, non_retryable=is_final, category=category)
