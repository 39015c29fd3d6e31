"""Machines that are away or lost, and a server that is."""

import signal
import time

import pytest
from cluster import fake, first_request, pending, status_when, unique, until
from own_workflows import Job, Resuming
from temporalio.client import WorkflowFailureError, WorkflowUpdateFailedError

from supermux.temporal import BatchWorkflow, Prompt, Response, SessionWorkflow, whole_answer


# The workflows of these tests run on `fleet`, so they go on while the lone machine does not.
def on_lone(**options):
    return fake(queue="lone", heartbeat_seconds=2, **options)


async def test_a_machine_that_comes_back_in_time_goes_on(fleet, lone):
    [machine], word = lone.machines, unique("back")
    handle = await fleet.batch([f"[[shell true]] [[say {word}]]"], on_lone())
    request = await first_request(handle)
    machine.kill()
    status = await status_when(handle, lambda it: it.away_since)
    assert (status.step, status.machine.name) == ("running", "lone")
    with pytest.raises(WorkflowUpdateFailedError) as raised:
        await handle.execute_update(BatchWorkflow.respond, Response(request.id, True))
    assert raised.value.cause.type == "machine_away"

    await machine.start()
    await status_when(handle, lambda it: it.away_since is None)
    await handle.execute_update(BatchWorkflow.respond, Response(request.id, True))
    assert [outcome.result() for outcome in await handle.result()] == [word]
    assert len(machine.prompts_with(word)) == 1


async def test_a_lost_machine_is_named_and_its_work_is_not_run_elsewhere(fleet, lone, gate):
    [machine], word, agent = lone.machines, unique("lost"), on_lone(lost_after_seconds=4)
    prompt = f"[[gate {gate}]] [[say {word}]]"
    machine.kill()
    await machine.start(slots=3)
    batch, own = await fleet.batch([prompt], agent), await fleet.start(Resuming.run, Job(agent, prompt))
    session = await fleet.session(agent)
    ids = [await session.execute_update(SessionWorkflow.send, Prompt(prompt)) for _ in range(2)]
    statuses = [await status_when(handle, lambda it: it.step == "running") for handle in (batch, session, own)]
    machine.kill()

    [lost] = await batch.result()
    assert (lost.state, lost.error.code, lost.machine.name) == ("lost", "machine_lost", "lone")
    assert (lost.session_id, lost.task_id, lost.key) == (statuses[0].session_id, statuses[0].task_id, statuses[0].key)
    with pytest.raises(WorkflowFailureError) as raised:
        await session.result()
    assert raised.value.cause.type == "machine_lost"
    assert all(it in raised.value.cause.message for it in ("lone", statuses[1].session_id, statuses[1].task_id))
    assert [(await session.query(SessionWorkflow.outcome, id)).state for id in ids] == ["lost", "cancelled"]
    await status_when(own, lambda it: it.step == "lost")

    # The agents have worked on, and their answers are there when the machine is back.
    gate.touch()
    await machine.start()
    await machine.call("tasks.waitAny", taskIds=[lost.task_id])
    assert await whole_answer(fleet.client, lost) == word
    await own.signal(Resuming.go_on)
    outcomes = await own.result()
    assert (outcomes[0].state, outcomes[-1].result()) == ("lost", word)
    assert (len(machine.prompts_with(word)), fleet.prompts_with(word)) == (3, [])


async def test_an_outage_of_the_server_does_not_use_up_a_machines_time(server, fleet, lone, gate):
    [machine], word, patience = lone.machines, unique("outage"), 8
    handle = await fleet.batch([f"[[gate {gate}]] [[say {word}]]"], on_lone(lost_after_seconds=patience))
    await status_when(handle, lambda it: it.step == "running")
    machine.kill()
    await until(lambda: pending(handle, "ping"))
    server.kill()
    outage_ends = time.time() + patience
    await until(lambda: time.time() > outage_ends)
    await server.start()

    # Whether a worker would be back in time depends on speed. That the workflow has kept asking does not.
    [lost] = await handle.result()
    events = [event for run in await fleet.histories(handle) for event in run.events]
    probes = [it for it in events if it.activity_task_scheduled_event_attributes.activity_type.name == "supermux.ping"]
    after = [it for it in probes if it.event_time.ToNanoseconds() / 1e9 > outage_ends]
    assert len(after) >= 2
    gate.touch()
    await machine.start()
    await machine.call("tasks.waitAny", taskIds=[lost.task_id])
    assert await whole_answer(fleet.client, lost) == word


async def test_a_restored_backup_is_another_machine(fleet, lone, gate):
    [machine], word = lone.machines, unique("restored")
    [before] = await (await lone.batch(["hello"])).result()
    backup, former = machine.root / "backup", machine.root / "former"
    machine.cli("backup", str(backup))
    handle = await fleet.batch([f"[[gate {gate}]] {word}"], on_lone(lost_after_seconds=2))
    await until(lambda: machine.prompts_with(word))

    # The worker runs on while its store is replaced, and must not use the new one.
    machine.process.send_signal(signal.SIGSTOP)
    await machine.call("host.close", mode="shutdown")
    machine.state_dir.rename(former)
    backup.rename(machine.state_dir)
    machine.cli("coordinator", "start")
    machine.process.send_signal(signal.SIGCONT)
    assert await machine.exit_status() == 1
    assert "the store was replaced" in machine.log.read_text()

    await machine.start()
    [after] = await (await lone.batch(["hello"])).result()
    assert after.machine.id[:32] == before.machine.id[:32]
    assert after.machine.id != before.machine.id
    [outcome] = await handle.result()
    assert outcome.state in ("lost", "cancelled")
    assert len(machine.prompts_with(word)) == 1
