"""Runs a workflow's activities on one machine, and tells a machine that is away from one that is lost."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from ._steps import PING
from ._types import AgentSpec, Machine, refusal

T = TypeVar("T")

# `lost_after_seconds` is counted in this many probes, each of which begins when the one before has timed out. An outage
# of Temporal, however long, thus uses up one probe at most.
PROBES = 4
QUICK_RETRIES = RetryPolicy(initial_interval=timedelta(seconds=0.2), maximum_interval=timedelta(seconds=5))
# Heartbeats find a dead worker. Temporal wants this bound as well.
LONGEST_ATTEMPT = timedelta(days=30)
LONGEST_PAUSE_SECONDS = 60


class MachineLost(Exception):
    pass


@dataclass
class Absence:
    since: float
    probes_missed: int = 0
    probe_ends: float | None = None


@dataclass
class LinkState:
    absence: Absence | None = None

    @property
    def is_lost(self) -> bool:
        return self.absence is not None and self.absence.probes_missed >= PROBES


class Link:
    def __init__(self, machine: Machine, agent: AgentSpec, state: LinkState) -> None:
        self._machine, self._agent, self._state = machine, agent, state
        self._heartbeat = timedelta(seconds=agent.heartbeat_seconds)

    async def call(self, name: str, arg: object, result_type: type[T]) -> T:
        """Repeats the activity until it succeeds, supermux refuses it, or the machine is lost."""
        pause = 0
        while True:
            await self._wait_for_return()
            began = workflow.now()
            # The workflow makes the retries, because Temporal's own would hide the silence from it.
            attempt = workflow.start_activity(
                name,
                arg,
                result_type=result_type,
                task_queue=self._machine.queue,
                schedule_to_start_timeout=self._heartbeat,
                heartbeat_timeout=self._heartbeat,
                start_to_close_timeout=LONGEST_ATTEMPT,
                retry_policy=RetryPolicy(maximum_attempts=1),
            )
            try:
                await until_done(attempt)
                result: T = attempt.result()
                return result
            except ActivityError as error:
                _raise_if_refused(error)
            self._state.absence = Absence(workflow.time())
            # A fault that comes at once each time, such as a full disk, must not flood the history.
            if workflow.now() - began >= self._heartbeat:
                pause = 0
            if pause:
                await workflow.sleep(pause)
            pause = min(2 * pause + 1, LONGEST_PAUSE_SECONDS)

    async def _wait_for_return(self) -> None:
        while absence := self._state.absence:
            if self._state.is_lost:
                raise MachineLost
            if absence.probe_ends is None:
                absence.probe_ends = workflow.time() + self._agent.lost_after_seconds / PROBES
            probe = workflow.start_activity(
                PING,
                task_queue=self._machine.queue,
                schedule_to_close_timeout=timedelta(seconds=max(absence.probe_ends - workflow.time(), 0.25)),
                start_to_close_timeout=self._heartbeat,
                retry_policy=QUICK_RETRIES,
            )
            await until_done(probe)
            if probe.exception():
                absence.probes_missed, absence.probe_ends = absence.probes_missed + 1, None
            else:
                self._state.absence = None


async def call_briefly(machine: Machine, heartbeat_seconds: float, name: str, arg: object, result_type: type[T]) -> T:
    """For a caller who had better hear `machine_away` than wait until the machine is lost."""
    attempts = workflow.start_activity(
        name,
        arg,
        result_type=result_type,
        task_queue=machine.queue,
        schedule_to_close_timeout=timedelta(seconds=3 * heartbeat_seconds),
        heartbeat_timeout=timedelta(seconds=heartbeat_seconds),
        retry_policy=QUICK_RETRIES,
    )
    try:
        await until_done(attempts)
        result: T = attempts.result()
        return result
    except ActivityError as error:
        _raise_if_refused(error)
        raise refusal("machine_away", f"the machine {machine.name} does not answer; try again later") from None


async def until_done(activity: workflow.ActivityHandle[Any]) -> None:
    """A plain `await` would turn the caller's cancellation into an `ActivityError`, or lose it to a result."""
    try:
        await workflow.wait([activity])
    except asyncio.CancelledError:
        activity.cancel()
        activity.add_done_callback(lambda done: done.cancelled() or done.exception())
        raise


def _raise_if_refused(error: ActivityError) -> None:
    if isinstance(error.cause, ApplicationError) and error.cause.non_retryable:
        raise refusal(error.cause.type or "unknown", error.cause.message) from None
