"""The ready workflow that runs many prompts over the fleet, each in a session of its own."""

import asyncio
from dataclasses import KW_ONLY, dataclass, replace

from temporalio import workflow

from . import _limits as limits
from ._agent_workflow import AgentWorkflow
from ._registry import Route
from ._session import Session, SessionState
from ._types import AgentSpec, Outcome, Prompt

# Taking up a running prompt adds up to 12 events. Without room for that, each run would continue as new at once.
EVENTS_FOR_EACH_RUNNING = 20


@dataclass(frozen=True)
class Running:
    index: int
    session: SessionState


@dataclass(frozen=True)
class BatchState:
    outcomes: list[Outcome | None]
    running: list[Running]
    routes: list[Route]


@dataclass(frozen=True)
class Batch:
    agent: AgentSpec
    prompts: list[str]
    _: KW_ONLY
    parallel: int = 100
    """How many prompts run or wait for a slot at once."""
    continued: BatchState | None = None
    """What the workflow hands to its next run. `prompts` then has only those that have not begun."""


# Temporal raises a TypeError for input of the wrong shape, and would otherwise try it again for ever.
@workflow.defn(name="supermux.batch", sandboxed=False, failure_exception_types=[TypeError])
class BatchWorkflow(AgentWorkflow):
    @workflow.init
    def __init__(self, batch: Batch) -> None:
        super().__init__()
        state = batch.continued or BatchState([None] * len(batch.prompts), [], [])
        self._outcomes, self._sessions.routes = state.outcomes, state.routes
        self._waiting = list(batch.prompts)
        self._running: dict[int, tuple[Session, asyncio.Task[None]]] = {}

    @workflow.run
    async def run(self, batch: Batch) -> list[Outcome]:
        """Gives an outcome for each prompt, in their order. One that fails does not fail the batch."""
        if batch.continued is None:
            _check(batch)
        for running in batch.continued.running if batch.continued else []:
            self._start(running.index, self.session(batch.agent, running.session))
        await self._run_all(batch)
        await workflow.wait_condition(workflow.all_handlers_finished)
        return [outcome for outcome in self._outcomes if outcome]

    @workflow.query
    def outcomes(self) -> list[Outcome | None]:
        """The outcomes so far, in the order of the prompts. It also works after a cancellation."""
        return self._outcomes

    async def _run_all(self, batch: Batch) -> None:
        parallel = min(batch.parallel, limits.MAX_SUBMITTING_BYTES // limits.size(batch.agent))
        answer_bytes = min(limits.MAX_ANSWER_BYTES, limits.MAX_KEPT_ANSWER_BYTES // len(self._outcomes))
        least_events = EVENTS_FOR_EACH_RUNNING * len(self._running)

        def is_history_long() -> bool:
            info = workflow.info()
            return info.is_continue_as_new_suggested() and info.get_current_history_length() > least_events

        while self._waiting or self._running:
            if is_history_long():
                await self._continue_as_new(batch)
            while self._waiting and len(self._running) < parallel:
                index, session = len(self._outcomes) - len(self._waiting), self.session(batch.agent)
                session._begin(self._waiting.pop(0), is_last=True, answer_bytes=answer_bytes)
                self._start(index, session)
            await workflow.wait_condition(lambda: is_history_long() or bool(self._ended()))
            for index in self._ended():
                self._running.pop(index)[1].result()

    def _ended(self) -> list[int]:
        return [index for index, (_, task) in self._running.items() if task.done()]

    def _start(self, index: int, session: Session) -> None:
        async def finish() -> None:
            if self._outcomes[index] is None:
                self._outcomes[index] = await session.wait()
            await session.close()

        self._running[index] = session, asyncio.create_task(finish())

    async def _continue_as_new(self, batch: Batch) -> None:
        """Running prompts are handed over as they are, since one of them may wait days for an answer."""
        states = await asyncio.gather(*(session.suspend() for session, _ in self._running.values()))
        await workflow.wait_condition(workflow.all_handlers_finished)
        ended = self._ended()
        running = [Running(index, state) for index, state in zip(self._running, states, strict=True)]
        state = BatchState(self._outcomes, [it for it in running if it.index not in ended], self._sessions.routes)
        workflow.continue_as_new(replace(batch, prompts=self._waiting, continued=state))


def _check(batch: Batch) -> None:
    limits.check_spec(batch.agent)
    limits.check_range("parallel", batch.parallel, 1, limits.MAX_PARALLEL)
    limits.check_range("the number of prompts", len(batch.prompts), 1, limits.MAX_BATCH_PROMPTS)
    limits.check_size("the list of prompts", batch.prompts, limits.MAX_QUEUED_BYTES)
    for text in batch.prompts:
        limits.check_prompt(Prompt(text))
