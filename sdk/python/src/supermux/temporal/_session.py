"""One supermux session, as a workflow drives it. Its state is plain data, so the next run can go on from any step."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import timedelta
from types import NoneType
from typing import Literal, Self

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError, FailureError

from . import _steps as steps
from ._limits import MAX_ANSWER_BYTES, check_prompt, check_spec
from ._link import Link, LinkState, MachineLost, call_briefly, until_done
from ._registry import Registry
from ._types import AgentSpec, Failure, Machine, Outcome, Prompt, Request, SessionStatus, refusal

# A machine gives `place` back only if it has just filled up, and then it stops polling. So no back-off is needed.
PLACE_RETRIES = RetryPolicy(initial_interval=timedelta(milliseconds=50), backoff_coefficient=1)


@dataclass
class Turn:
    """A prompt that has no outcome yet."""

    prompt: Prompt
    key: str
    is_last: bool
    answer_bytes: int
    task_id: str | None = None
    is_cancelled: bool = False


@dataclass
class SessionState:
    """What `Session.suspend` gives for the workflow's next run. Its fields are private."""

    id: str
    placement: steps.Placement | None = None
    link: LinkState = field(default_factory=LinkState)
    turn: Turn | None = None
    last_task_id: str | None = None
    is_shut_down: bool = False
    is_closed: bool = False


class Session:
    """One conversation on one machine, which is chosen at its first prompt. `AgentWorkflow.session` makes one."""

    def __init__(self, agent: AgentSpec, state: SessionState | None, owner: Registry) -> None:
        check_spec(agent)
        self._agent, self._owner = agent, owner
        self._state = state or SessionState(f"t{workflow.uuid4().hex[:20]}")
        self._one_at_a_time = asyncio.Lock()
        self._placing: workflow.ActivityHandle[steps.Placement] | None = None
        self._driver: asyncio.Task[Outcome] | None = None
        self._closing: asyncio.Task[None] | None = None
        self._is_suspended = False
        self._progress = steps.Progress()
        owner.open[self.id] = self

    @property
    def id(self) -> str:
        return self._state.id

    @property
    def machine(self) -> Machine | None:
        return self._state.placement.machine if self._state.placement else None

    @property
    def requests(self) -> list[Request]:
        """What its task and that task's descendants wait for."""
        return self._progress.requests

    @property
    def status(self) -> SessionStatus:
        turn, link = self._state.turn, self._state.link
        step: Literal["placing", "submitting", "running", "idle", "lost"]
        if link.is_lost:
            step = "lost"
        elif turn is None:
            step = "idle"
        else:
            step = "running" if turn.task_id else "submitting" if self.machine else "placing"
        return SessionStatus(
            session_id=self.id,
            step=step,
            machine=self.machine,
            key=turn.key if turn else None,
            task_id=turn.task_id if turn else None,
            away_since=link.absence.since if link.absence else None,
            held=self._progress.held,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        # After continue-as-new, or a bug that only fails the workflow task, the workflow still needs the session.
        if error is None or isinstance(error, FailureError | asyncio.CancelledError):
            await self.close()

    async def ask(self, prompt: str | Prompt) -> Outcome:
        """Runs a prompt after the earlier ones, and gives how it ended. Cancelling this cancels the task."""
        async with self._one_at_a_time:
            self._begin(prompt)
            return await self._finish()

    async def wait(self) -> Outcome:
        """Goes on with the prompt that was suspended, or gives the machine of a `lost` one the same time again."""
        async with self._one_at_a_time:
            if self._state.turn is None:
                raise refusal("session_not_running", f"session {self.id} has no prompt to wait for")
            if self._state.link.is_lost:
                self._state.link.absence = None
            return await self._finish()

    async def suspend(self) -> SessionState:
        """Gives its state, for continue-as-new. A running task runs on, and the next run can `wait` for it."""
        self._is_suspended = True
        # A machine that has just been chosen must be in the state, or it would hold the slot in vain.
        if self._placing:
            self._placing.cancel()
        await workflow.wait_condition(lambda: self._placing is None)
        return self._state

    async def close(self) -> None:
        """Cancels its task, shuts it down, and lets `supermux prune` have it. A lost machine is left alone."""
        self._state.is_closed = True
        if self._state.turn:
            self._state.turn.is_cancelled = True
        self._closing = self._closing or asyncio.create_task(self._release())
        await workflow.wait([self._closing])
        self._closing.result()

    @property
    def _link(self) -> Link:
        assert self.machine
        return Link(self.machine, self._agent, self._state.link)

    def _begin(self, prompt: str | Prompt, is_last: bool = False, answer_bytes: int = MAX_ANSWER_BYTES) -> None:
        state, prompt = self._state, Prompt(prompt) if isinstance(prompt, str) else prompt
        check_prompt(prompt)
        if state.is_closed:
            raise refusal("session_closed", f"session {self.id} is closed")
        if state.turn:
            raise refusal("session_busy", f"session {self.id} has a prompt with no known end; `wait` for that first")
        state.turn = Turn(prompt, str(workflow.uuid4()), is_last, answer_bytes)

    async def _finish(self) -> Outcome:
        """Nothing is awaited between the turn's end and the return, so a suspended state never lacks both."""
        turn = self._state.turn
        assert turn
        if self._driver is None or self._driver.done():
            self._driver = asyncio.create_task(self._drive(turn))
        driver = self._driver
        try:
            await workflow.wait([driver])
        except asyncio.CancelledError:
            turn.is_cancelled = True
            await workflow.wait([driver])
            self._end(turn, driver.result())
            raise
        return self._end(turn, driver.result())

    async def _drive(self, turn: Turn) -> Outcome:
        """Runs as a task that nobody cancels, so that a cancellation reaches the machine once, whoever asks for it."""
        try:
            if not turn.is_cancelled:
                work = asyncio.create_task(self._run(turn))
                await workflow.wait_condition(lambda: work.done() or turn.is_cancelled)
                work.cancel()
                await workflow.wait([work])
                if not work.cancelled():
                    return work.result()
            return await self._cancel(turn)
        except MachineLost:
            assert self.machine
            what = f"task {turn.task_id}" if turn.task_id else f"the prompt with the key {turn.key}"
            message = f"the machine {self.machine.name} is lost, and may still run {what} in session {self.id}"
            return self._without_answer(turn, "lost", Failure("machine_lost", message))
        except ApplicationError as error:
            return self._without_answer(turn, "failed", Failure(error.type or "unknown", error.message))

    async def _run(self, turn: Turn) -> Outcome:
        await self._place()
        await self._submit(turn)
        return await self._follow(turn)

    async def _place(self) -> None:
        while self._state.placement is None:
            await workflow.wait_condition(lambda: not self._is_suspended)
            if self._is_suspended:
                continue
            self._placing = placing = workflow.start_activity(
                steps.PLACE,
                steps.Place(self.id, self._agent.heartbeat_seconds),
                result_type=steps.Placement,
                task_queue=steps.placement_queue(self._agent.queue or workflow.info().task_queue),
                start_to_close_timeout=timedelta(seconds=self._agent.heartbeat_seconds),
                retry_policy=PLACE_RETRIES,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
            try:
                await until_done(placing)
            finally:
                self._placing = None
            if not placing.cancelled() and not placing.exception():
                self._state.placement = placing.result()

    async def _submit(self, turn: Turn) -> None:
        if turn.task_id is None:
            assert self._state.placement
            submit = steps.Submit(
                placement=self._state.placement,
                agent=self._agent,
                session_id=self.id,
                key=turn.key,
                prompt=turn.prompt,
                is_first=self._state.last_task_id is None,
                is_last=turn.is_last,
            )
            turn.task_id = await self._link.call(steps.SUBMIT, submit, str)

    async def _follow(self, turn: Turn) -> Outcome:
        assert turn.task_id
        while self._progress.outcome is None:
            known = [request.id for request in self.requests]
            wait = steps.Wait(
                task_id=turn.task_id, answer_bytes=turn.answer_bytes, request_ids=known, held=self._progress.held
            )
            self._progress = await self._link.call(steps.WAIT, wait, steps.Progress)
            self._owner.remember(self.requests, self._agent)
        return self._progress.outcome

    async def _cancel(self, turn: Turn) -> Outcome:
        if self.machine:
            cancel = steps.Cancel(
                session_id=self.id,
                key=turn.key,
                task_id=turn.task_id,
                previous_task_id=self._state.last_task_id,
                answer_bytes=turn.answer_bytes,
            )
            if outcome := (await self._link.call(steps.CANCEL, cancel, steps.Progress)).outcome:
                return outcome
        return self._without_answer(turn, "cancelled", Failure("cancelled", "the prompt was cancelled unsent"))

    async def _release(self) -> None:
        state = self._state
        if state.turn:
            await self._finish()
        if self.machine and state.last_task_id and not state.link.is_lost:
            try:
                if state.is_shut_down:
                    # Only the mark against `prune` is left, which the worker's sweep also removes.
                    await call_briefly(self.machine, self._agent.heartbeat_seconds, steps.RELEASE, self.id, NoneType)
                else:
                    await self._link.call(steps.RELEASE, self.id, NoneType)
            except (ApplicationError, MachineLost):
                workflow.logger.warning("Session %s could not be released on %s", self.id, self.machine.name)
        self._owner.open.pop(self.id, None)

    def _end(self, turn: Turn, outcome: Outcome) -> Outcome:
        if self._state.turn is turn:
            self._progress = steps.Progress()
            # The task of a lost machine may be running, so its turn stays.
            if outcome.state != "lost":
                self._state.turn = None
                if outcome.task_id:
                    self._state.last_task_id, self._state.is_shut_down = outcome.task_id, turn.is_last
        return replace(outcome, key=turn.key)

    def _without_answer(self, turn: Turn, state: Literal["failed", "cancelled", "lost"], error: Failure) -> Outcome:
        return Outcome(state=state, session_id=self.id, machine=self.machine, task_id=turn.task_id, error=error)
