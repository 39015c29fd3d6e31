"""What goes into Temporal's history, and how to get the rest."""

import json

import pytest
from cluster import WORKERS_SECRET, fake, first_request, query, unique
from temporalio.exceptions import ApplicationError

from supermux.temporal import BatchWorkflow, Prompt, Response, SessionWorkflow, whole_answer, whole_request


async def test_the_agent_has_the_workers_variables_but_not_temporals(fleet):
    outcomes = await (await fleet.batch(["[[env ONLY_IN_WORKERS]]", "[[env TEMPORAL_ADDRESS]]"])).result()
    assert [outcome.result() for outcome in outcomes] == [WORKERS_SECRET, "unset"]


async def test_history_has_no_variable_event_file_or_stderr(lone):
    [machine], name = lone.machines, unique("file")
    (machine.cwd / name).write_text("a private line\nold\n")
    talks = f"[[env ONLY_IN_WORKERS]] [[drip 5 0]] [[edit {name} old new]] [[say edited]]"
    handle = await lone.batch([talks, "[[die]]"], fake("claude"))
    request = await first_request(handle)
    assert request.truncated
    assert "old" in (await whole_request(lone.client, request, queue=lone.queue))["toolCall"]["diffs"][0]["diff"]
    await handle.execute_update(BatchWorkflow.respond, Response(request.id, True))
    edited, died = await handle.result()
    assert edited.result() == "edited"

    on_the_machine = machine.cli("events", edited.session_id, "--json") + machine.cli(
        "events", died.session_id, "--json"
    )
    history = await lone.history_bytes(handle)
    for private in (WORKERS_SECRET, "w0 w1 w2", "assistant-delta", "+new", "died on cue"):
        assert private in on_the_machine
        assert private.encode() not in history
    assert b"FAKE_AGENT_LOG" not in history
    assert edited.task_id.encode() in history


async def test_a_long_answer_is_flagged_and_can_be_fetched_whole(fleet):
    handle = await fleet.batch(["[[stream 50000]]", "[[say " + "\N{GRINNING FACE}" * 3000 + "]]"])
    wholes = ["".join(f"c{n:07} " for n in range(50_000)), "\N{GRINNING FACE}" * 3000]
    for outcome, whole in zip(await handle.result(), wholes, strict=True):
        assert (outcome.state, outcome.truncated) == ("completed", True)
        assert 30_000 < len(json.dumps(outcome.text)) <= 32 * 1024 + 2
        assert whole.startswith(outcome.text)
        with pytest.raises(ApplicationError, match="answer_truncated"):
            outcome.result()
        assert await whole_answer(fleet.client, outcome) == whole
    assert b"c0049999" not in await fleet.history_bytes(handle)


async def test_a_structured_answer_is_whole_or_absent(fleet):
    short, long = {"text": "fits"}, {"text": "x" * 40_000}
    prompts = [f"[[say {json.dumps(value)}]]" for value in (short, long)]
    fits, too_long = await (await fleet.batch(prompts, fake(output_schema={"type": "object"}))).result()
    assert fits.result() == short
    assert (too_long.state, too_long.truncated, too_long.text) == ("completed", True, "")
    assert json.loads(await whole_answer(fleet.client, too_long)) == long


async def test_a_session_keeps_only_its_latest_answers(fleet):
    handle, whole = await fleet.session(), "".join(f"c{n:07} " for n in range(3500))
    ids = [await handle.execute_update(SessionWorkflow.send, Prompt("[[stream 3500]]")) for _ in range(17)]
    await handle.signal(SessionWorkflow.close)
    await handle.result()
    oldest, second = [await query(handle, SessionWorkflow.outcome, id) for id in ids[:2]]
    assert (oldest.truncated, oldest.text, second.result()) == (True, "", whole)
    assert await whole_answer(fleet.client, oldest) == whole


async def test_a_failed_task_has_no_whole_answer(fleet):
    [outcome] = await (await fleet.batch(["[[say half]] [[cut]]"])).result()
    with pytest.raises(ApplicationError, match="turn_incomplete"):
        await whole_answer(fleet.client, outcome)


async def test_a_long_request_is_flagged(fleet):
    handle = await fleet.batch([f"[[shell true {'x' * 5000} tail]]"])
    request = await first_request(handle)
    assert (request.truncated, "tail" in request.message) == (True, False)
    assert "tail" in (await whole_request(fleet.client, request))["message"]
    await handle.execute_update(BatchWorkflow.respond, Response(request.id, False))
    await handle.result()
