"""The ready workflow for many prompts, and how they are spread over the machines."""

import os
import signal
from collections import Counter
from contextlib import suppress

import pytest
from cluster import SLOTS, fake, first_request, pending, query, unique, until
from temporalio.client import WorkflowFailureError
from temporalio.worker import Replayer

from supermux.temporal import AgentSpec, BatchWorkflow, Prompt, Response, SessionWorkflow, ask


async def test_a_burst_fills_each_machine_and_the_rest_waits_unplaced(fleet, gate):
    word, room = unique("burst"), SLOTS * len(fleet.machines)
    handle = await fleet.batch(
        [f"[[gate {gate}]] [[say {word}-{n}]]" for n in range(room + 3)], fake(heartbeat_seconds=300)
    )
    await until(lambda: len(fleet.prompts_with(word)) == room)
    placed = Counter(it.machine and it.machine.name for it in await query(handle, BatchWorkflow.status))
    assert placed == {None: 3, **{machine.name: SLOTS for machine in fleet.machines}}
    # A full machine has not even taken them.
    assert {it.attempt for it in await until(lambda: pending(handle, "place"))} == {1}

    gate.touch()
    assert [outcome.result() for outcome in await handle.result()] == [f"{word}-{n}" for n in range(room + 3)]


async def test_a_later_prompt_of_a_session_waits_for_a_slot_also_through_a_reboot(lone, gate):
    session, word = await lone.session(), unique("later")
    first = await ask(session, "hello")
    batch = await lone.batch([f"[[gate {gate}]] {word}"] * SLOTS)
    await until(lambda: len(lone.prompts_with(word)) == SLOTS)
    await session.execute_update(SessionWorkflow.send, Prompt(f"[[say {word}]]"))

    async def is_queued():
        return (await lone.machines[0].call("sessions.get", sessionId=first.session_id))["state"] == "queued"

    await until(is_queued)
    assert len(lone.prompts_with(word)) == SLOTS

    # The session's keeper dies while no coordinator runs, and takes the agent's variables with it.
    [machine] = lone.machines
    keeper = (await machine.call("sessions.get", sessionId=first.session_id))["keeperPid"]
    machine.process.terminate()
    await machine.exit_status()
    machine.cli("coordinator", "stop")
    with suppress(ProcessLookupError):
        os.kill(keeper, signal.SIGKILL)
    await machine.start()
    gate.touch()
    await session.signal(SessionWorkflow.close)
    await session.result()
    await batch.result()
    assert len(lone.prompts_with(word)) == SLOTS + 1


async def test_one_failure_does_not_fail_the_batch(fleet):
    outcomes = await (await fleet.batch(["[[say a]]", "[[die]]", "[[say c]]"])).result()
    assert [it.error.code if it.error else it.text for it in outcomes] == ["a", "agent_lost", "c"]


async def test_a_refusal_is_not_tried_again(fleet):
    handle = await fleet.batch(["hello"], AgentSpec("no-such-agent"))
    [outcome] = await handle.result()
    assert (outcome.state, outcome.error.code, outcome.task_id) == ("failed", "unknown_agent", None)
    assert (await fleet.history_bytes(handle)).count(b"supermux.submit") == 1


async def test_a_batch_continues_as_new_around_a_prompt_that_waits(fleet):
    word = unique("around")
    prompts = [f"[[shell true]] [[say {word}-0]]", *(f"[[say {word}-{n}]]" for n in range(1, 16))]
    handle = await fleet.batch(prompts, parallel=4)

    async def the_others_have_ended():
        return all((await query(handle, BatchWorkflow.outcomes))[1:])

    await until(the_others_have_ended)
    assert len(await fleet.histories(handle)) >= 2
    await handle.execute_update(BatchWorkflow.respond, Response((await first_request(handle)).id, True))
    assert [outcome.result() for outcome in await handle.result()] == [f"{word}-{n}" for n in range(16)]
    assert sorted(fleet.prompts_with(word)) == sorted(prompts)
    for history in await fleet.histories(handle):
        await Replayer(workflows=[BatchWorkflow]).replay_workflow(history)


@pytest.mark.parametrize(
    ("prompts", "options", "limit"),
    [
        ([], {}, "from 1 to 1,000"),
        (["x"] * 1001, {}, "from 1 to 1,000"),
        (["x"], {"parallel": 501}, "from 1 to 500"),
        (["x" * 200_000] * 3, {}, "524,288"),
        (["\N{GRINNING FACE}" * 22_000], {}, "262,144"),
        (["x"], {"agent": fake(instructions="x" * 66_000)}, "65,536"),
    ],
    ids=["none", "count", "parallel", "total", "prompt", "spec"],
)
async def test_input_past_a_limit_is_refused_before_anything_is_placed(fleet, prompts, options, limit):
    handle = await fleet.batch(prompts, **options)
    with pytest.raises(WorkflowFailureError) as raised:
        await handle.result()
    assert raised.value.cause.type == "invalid_input"
    assert limit in raised.value.cause.message
    assert b"supermux.place" not in await fleet.history_bytes(handle)


async def test_input_of_the_wrong_shape_fails_the_workflow(fleet):
    handle = await fleet.start("supermux.batch", {"agent": {"name": "acp", "approve": "yes"}, "prompts": ["x"]})
    with pytest.raises(WorkflowFailureError) as raised:
        await handle.result()
    assert "agent" in raised.value.cause.message


def test_a_policy_that_does_not_exist_is_named():
    with pytest.raises(ValueError, match="approve is 'yes', and must be one of ask, reads, all, none"):
        AgentSpec("claude", approve="yes")
