"""The workflow's cancellation cancels a task, and nothing else does."""

import signal

import pytest
from cluster import fake, pending, query, status_when, unique, until
from own_workflows import Job, SideBySide
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import CancelledError
from temporalio.worker import Replayer

from supermux.temporal import BatchWorkflow, Prompt, SessionWorkflow


async def cancelled(handle):
    with pytest.raises(WorkflowFailureError) as raised:
        await handle.result()
    assert isinstance(raised.value.cause, CancelledError)


async def assert_ended(fleet, status):
    stored = await fleet.machine(status.machine).call("sessions.get", sessionId=status.session_id)
    assert (stored["task"]["state"], stored["state"], stored["metadata"]) == ("cancelled", "closed", {})


async def has_begun(handle, activity):
    started = PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
    return any(it.state == started for it in await pending(handle, activity))


async def test_a_session_cancels_its_task_and_its_queue(fleet, gate):
    handle, word = await fleet.session(), unique("session")
    ids = [await handle.execute_update(SessionWorkflow.send, Prompt(f"[[gate {gate}]] {word}")) for _ in range(2)]
    await until(lambda: fleet.prompts_with(word))
    status = await status_when(handle, lambda it: it.step == "running")
    await handle.cancel()
    await cancelled(handle)
    await assert_ended(fleet, status)
    outcomes = [await query(handle, SessionWorkflow.outcome, id) for id in ids]
    assert [(it.state, it.task_id) for it in outcomes] == [("cancelled", status.task_id), ("cancelled", None)]
    assert len(fleet.prompts_with(word)) == 1


async def test_a_batch_cancels_what_runs_and_keeps_what_has_ended(lone, gate):
    word = unique("batch")
    handle = await lone.batch(["[[say early]]"] + [f"[[gate {gate}]] {word}"] * 2, parallel=2)
    await until(lambda: len(lone.prompts_with(word)) == 2)
    unplaced = await lone.batch([word])
    await status_when(unplaced, lambda it: it.step == "placing")
    await unplaced.cancel()
    await cancelled(unplaced)

    await handle.cancel()
    await cancelled(handle)
    early, *others = await query(handle, BatchWorkflow.outcomes)
    assert (early.result(), [it.state for it in others]) == ("early", ["cancelled"] * 2)
    for outcome in others:
        await assert_ended(lone, outcome)
    assert len(lone.prompts_with(word)) == 2
    await Replayer(workflows=[BatchWorkflow]).replay_workflow(await handle.fetch_history())


async def test_a_users_workflow_cancels_all_its_tasks(fleet, gate):
    word = unique("side")
    handle = await fleet.start(SideBySide.run, Job(fake(), f"[[gate {gate}]] {word}"))
    await until(lambda: len(fleet.prompts_with(word)) == 3)
    statuses = await query(handle, SideBySide.status)
    await handle.cancel()
    await cancelled(handle)
    assert len(statuses) == 3
    for status in statuses:
        await assert_ended(fleet, status)


async def test_a_cancellation_while_submit_is_in_flight_reaches_the_task(lone, gate):
    [machine] = lone.machines
    # The worker takes no prompt before it has counted its slots, for which it needs the coordinator.
    await (await lone.batch(["hello"])).result()
    assert machine.signal_coordinator(signal.SIGSTOP)
    try:
        handle = await lone.batch([f"[[gate {gate}]]"], fake(heartbeat_seconds=300))
        await until(lambda: has_begun(handle, "submit"))
        await handle.cancel()
        await until(lambda: has_begun(handle, "cancel"))
        [status] = await query(handle, BatchWorkflow.status)
        assert (status.step, status.task_id) == ("submitting", None)
    finally:
        machine.signal_coordinator(signal.SIGCONT)
    await cancelled(handle)
    await assert_ended(lone, status)


async def test_a_prompt_that_is_cancelled_before_its_machine_has_it_never_runs(fleet):
    handle, word = await fleet.session(fake(heartbeat_seconds=300)), unique("never")
    id = await handle.execute_update(SessionWorkflow.send, Prompt("hello"))
    machine = fleet.machine((await until(lambda: query(handle, SessionWorkflow.outcome, id))).machine)
    machine.process.terminate()
    await machine.exit_status()
    id = await handle.execute_update(SessionWorkflow.send, Prompt(word))
    await until(lambda: pending(handle, "submit"))
    await handle.cancel()
    await until(lambda: pending(handle, "cancel"))
    await machine.start()
    await cancelled(handle)
    outcome = await query(handle, SessionWorkflow.outcome, id)
    assert (outcome.state, outcome.task_id, fleet.prompts_with(word)) == ("cancelled", None, [])


async def test_a_worker_or_a_coordinator_that_stops_just_leaves(lone, gate):
    [machine], word = lone.machines, unique("stays")
    handle = await lone.batch([f"[[gate {gate}]] [[say {word}]]"], fake(heartbeat_seconds=3))
    await until(lambda: has_begun(handle, "wait"))
    await until(lambda: machine.prompts_with(word))
    [status] = await query(handle, BatchWorkflow.status)

    machine.process.terminate()
    assert await machine.exit_status() == 0
    assert (await machine.call("tasks.get", taskId=status.task_id))["state"] == "running"
    await machine.start()
    machine.cli("coordinator", "stop")
    gate.touch()
    assert [outcome.result() for outcome in await handle.result()] == [word]
    assert len(machine.prompts_with(word)) == 1
