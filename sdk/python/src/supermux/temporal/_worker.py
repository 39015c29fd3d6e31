"""Makes this machine a member of the fleet."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import FixedSizeSlotSupplier, PollerBehaviorSimpleMaximum, Worker, WorkerTuner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from .._error import SupermuxError
from ._activities import Activities
from ._batch_workflow import BatchWorkflow
from ._keeping import sweep
from ._limits import cut
from ._reading import ReadWorkflow
from ._session_workflow import SessionWorkflow
from ._slots import PlacementPermits, Slots
from ._steps import placement_queue
from ._store import Store, Unavailable, open_store
from ._types import DEFAULT_QUEUE, Machine

DEFAULT_SLOTS = 4
MAX_SLOTS = 500
# Each running or queued prompt has a wait, and a connection to the coordinator takes 4,096 calls.
MAX_STEPS_AT_ONCE = 2000
SWEEP_SECONDS = 600
RECONNECT_SECONDS = 1
# A workflow waits this long for the worker that has it in memory, which may be dead.
STICKY_TIMEOUT = timedelta(seconds=2)

logger = logging.getLogger("supermux.temporal")


async def run_worker(
    client: Client,
    *,
    queue: str = DEFAULT_QUEUE,
    slots: int = DEFAULT_SLOTS,
    state_dir: str | os.PathLike[str] | None = None,
    name: str | None = None,
    workflows: Sequence[type] = (),
    activities: Sequence[Callable[..., Any]] = (),
) -> None:
    """Serves the queue until it is cancelled, which leaves all agents running. It starts a coordinator if none runs.

    At most `slots` prompts run here at once. Your own `workflows` and `activities` are served on the same queue.
    It raises a `SupermuxError` if the store has another worker, or is replaced.
    """
    if not 1 <= slots <= MAX_SLOTS:
        raise SupermuxError("invalid_options", f"a worker has 1 to {MAX_SLOTS} slots")
    async with open_store(state_dir) as store:
        machine, free_slots = Machine(store.machine_id, cut(name or socket.gethostname(), 64)), Slots(store, slots)
        steps = Activities(store, free_slots, machine)
        with ThreadPoolExecutor(100) as threads:
            shared = Worker(
                client,
                task_queue=queue,
                workflows=[SessionWorkflow, BatchWorkflow, ReadWorkflow, *workflows],
                activities=activities,
                activity_executor=threads,
                workflow_runner=SandboxedWorkflowRunner(
                    restrictions=SandboxRestrictions.default.with_passthrough_modules("supermux")
                ),
                sticky_queue_schedule_to_start_timeout=STICKY_TIMEOUT,
                workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(4),
            )
            placing = Worker(
                client,
                task_queue=placement_queue(queue),
                activities=[steps.place],
                tuner=_tuner(free_slots),
                activity_task_poller_behavior=PollerBehaviorSimpleMaximum(4),
            )
            own = Worker(
                client,
                task_queue=machine.queue,
                activities=steps.of_own_queue,
                max_concurrent_activities=MAX_STEPS_AT_ONCE,
                activity_task_poller_behavior=PollerBehaviorSimpleMaximum(4),
            )
            # When one of the three fails, Temporal cancels this task and raises that failure here.
            async with shared, placing, own:
                while not (shared.is_running and placing.is_running and own.is_running):  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                logger.info("Machine %s (%s) serves the queue %s with %d slots", machine.name, machine.id, queue, slots)
                sweeping = asyncio.create_task(_keep_sweeping(store, client))
                try:
                    await _follow_until_replaced(store, free_slots)
                finally:
                    sweeping.cancel()
    raise SupermuxError("store_outdated", "the store was replaced; start the worker again, as a new machine")


def _tuner(slots: Slots) -> WorkerTuner:
    unused = FixedSizeSlotSupplier(2)
    return WorkerTuner.create_composite(
        activity_supplier=PlacementPermits(slots),
        workflow_supplier=unused,
        local_activity_supplier=unused,
        nexus_supplier=unused,
    )


async def _follow_until_replaced(store: Store, slots: Slots) -> None:
    while not store.is_replaced:
        try:
            await slots.follow()
        except (SupermuxError, Unavailable) as error:
            logger.warning("The coordinator does not serve: %s", error)
            await asyncio.sleep(RECONNECT_SECONDS)


async def _keep_sweeping(store: Store, client: Client) -> None:
    while True:
        try:
            await sweep(store, client)
        except (SupermuxError, Unavailable, RPCError) as error:
            logger.warning("The sessions of ended workflows could not be looked for: %s", error)
        await asyncio.sleep(SWEEP_SECONDS)
