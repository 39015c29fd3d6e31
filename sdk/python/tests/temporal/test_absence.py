"""Machines that are away or lost, and a server that is.

The workflows run on `fleet` and their prompts on `lone`, so the workflows go on while that machine does not.
"""

import asyncio
import signal
import time
from dataclasses import dataclass

import pytest
from cluster import fake, first_request, pending, query, status_when, unique, until
from own_workflows import Job, Resuming
from temporalio.client import WorkflowFailureError, WorkflowHandle, WorkflowUpdateFailedError

from supermux.temporal import (
    AgentWorkflow,
    BatchWorkflow,
    Prompt,
    Response,
    SessionStatus,
    SessionWorkflow,
    ask,
    whole_answer,
)


@dataclass
class Running:
    handle: WorkflowHandle
    status: SessionStatus
    word: str
    lost_after: float


async def running_on_lone(start, gate):
    """A workflow whose prompt is stored, and whose machine is soon lost. If that comes too soon, it gets more time."""
    for seconds in (1, 4, 16, 64):
        word, agent = unique("lone"), fake(queue="lone", heartbeat_seconds=seconds, lost_after_seconds=2 * seconds)
        handle = await start(f"[[gate {gate}]] [[say {word}]]", agent)

        async def verdict(handle=handle):
            has_ended = (await handle.describe()).close_time
            statuses = await query(handle, AgentWorkflow.status)
            return [it for it in statuses if it.task_id or it.step == "lost"] or (has_ended and [None])

        [status] = await until(verdict)
        if status and status.task_id:
            return Running(handle, status, word, agent.lost_after_seconds)
    raise AssertionError("the machine never took the prompt")


def batch_on(fleet):
    return lambda prompt, agent: fleet.batch([prompt], agent)


async def test_a_machine_that_comes_back_in_time_goes_on(fleet, lone):
    [machine], word = lone.machines, unique("back")
    handle = await fleet.batch([f"[[shell true]] [[say {word}]]"], fake(queue="lone", heartbeat_seconds=1))
    request = await first_request(handle)

    async def respond():
        try:
            return await handle.execute_update(BatchWorkflow.respond, Response(request.id, True)) or "stored"
        except WorkflowUpdateFailedError as error:
            return error.cause.type

    machine.kill()
    status = await status_when(handle, lambda it: it.away_since)
    assert (status.step, status.machine.name, await respond()) == ("running", "lone", "machine_away")

    await machine.start()
    await status_when(handle, lambda it: it.away_since is None)
    # On a slow day, an answer that is reported as not stored can still end the workflow.
    answers = len(machine.logged("answer"))
    while len(machine.logged("answer")) == answers and (reply := await respond()) != "stored":
        assert reply == "machine_away"
    assert [outcome.result() for outcome in await handle.result()] == [word]
    assert len(machine.prompts_with(word)) == 1


async def test_a_lost_machine_is_named_and_its_work_is_not_run_elsewhere(fleet, lone, gate):
    async def start_session(prompt, agent):
        handle = await fleet.session(agent)
        await handle.execute_update(SessionWorkflow.send, Prompt(prompt, id="first"))
        await handle.execute_update(SessionWorkflow.send, Prompt(prompt, id="queued"))
        return handle

    [machine] = lone.machines
    machine.kill()
    await machine.start(slots=12)
    starts = batch_on(fleet), start_session, lambda prompt, agent: fleet.start(Resuming.run, Job(agent, prompt))
    batch, session, own = await asyncio.gather(*(running_on_lone(start, gate) for start in starts))
    machine.kill()

    [lost] = await batch.handle.result()
    assert (lost.state, lost.error.code, lost.machine.name) == ("lost", "machine_lost", "lone")
    assert (lost.session_id, lost.task_id, lost.key) == (
        batch.status.session_id,
        batch.status.task_id,
        batch.status.key,
    )
    with pytest.raises(WorkflowFailureError) as raised:
        await session.handle.result()
    assert raised.value.cause.type == "machine_lost"
    assert all(it in raised.value.cause.message for it in ("lone", session.status.session_id, session.status.task_id))
    outcomes = [await query(session.handle, SessionWorkflow.outcome, id) for id in ("first", "queued")]
    assert [outcome.state for outcome in outcomes] == ["lost", "cancelled"]
    await status_when(own.handle, lambda it: it.step == "lost")

    # The agents have worked on, and their answers are there when the machine is back.
    gate.touch()
    await machine.start()
    await machine.call("tasks.waitAny", taskIds=[lost.task_id])
    assert await whole_answer(fleet.client, lost) == batch.word
    await own.handle.signal(Resuming.go_on)
    outcomes = await own.handle.result()
    assert (outcomes[0].state, outcomes[-1].result()) == ("lost", own.word)
    await machine.call("tasks.waitAny", taskIds=[session.status.task_id])
    for it in (batch, session, own):
        assert (len(machine.prompts_with(it.word)), fleet.prompts_with(it.word)) == (1, [])


async def test_an_outage_of_the_server_loses_no_result_and_uses_up_one_probe(server, fleet, lone, gate):
    [machine], word = lone.machines, unique("outage")
    healthy = await fleet.session(fake(heartbeat_seconds=1))
    asking = asyncio.create_task(ask(healthy, f"[[gate {gate}]] [[say {word}]]"))
    await until(lambda: fleet.prompts_with(word))
    away = await running_on_lone(batch_on(fleet), gate)
    machine.kill()

    async def is_probed():
        return await pending(away.handle, "ping") or (await away.handle.describe()).close_time

    await until(is_probed)
    server.kill()
    gate.touch()
    outage_ends = time.time() + away.lost_after + 0.5
    await until(lambda: time.time() > outage_ends)
    await server.start()

    assert (await asking).result() == word
    await healthy.signal(SessionWorkflow.close)
    # The outage was longer than the machine had. The workflow still makes each probe that was left, in full.
    [lost] = await away.handle.result()
    events = [event for run in await fleet.histories(away.handle) for event in run.events]
    scheduled = [event.activity_task_scheduled_event_attributes for event in events]
    probes = [
        it.schedule_to_close_timeout.ToMilliseconds() for it in scheduled if it.activity_type.name.endswith("ping")
    ]
    assert probes[-4:] == pytest.approx([away.lost_after * 1000 / 4] * 4, abs=1)
    await machine.start()
    await machine.call("tasks.waitAny", taskIds=[lost.task_id])
    assert await whole_answer(fleet.client, lost) == away.word


async def test_a_restored_backup_is_another_machine(fleet, lone, gate):
    [machine] = lone.machines
    backup, former = machine.root / "backup", machine.root / "former"
    machine.cli("backup", str(backup))
    before = await running_on_lone(batch_on(fleet), gate)
    await until(lambda: machine.prompts_with(before.word))

    # The worker runs on while its store is replaced, and must not use the new one.
    machine.process.send_signal(signal.SIGSTOP)
    await machine.call("host.close", mode="shutdown")
    machine.cli("coordinator", "stop")
    machine.state_dir.rename(former)
    backup.rename(machine.state_dir)
    machine.cli("coordinator", "start")
    machine.process.send_signal(signal.SIGCONT)
    assert await machine.exit_status() == 1
    assert "the store was replaced" in machine.log.read_text()

    await machine.start()
    [after] = await (await lone.batch(["hello"])).result()
    assert after.machine.id[:32] == before.status.machine.id[:32]
    assert after.machine.id != before.status.machine.id
    [outcome] = await before.handle.result()
    # The worker may have heard of the shutdown before the store went.
    assert outcome.state in ("lost", "cancelled")
    assert len(machine.prompts_with(before.word)) == 1
