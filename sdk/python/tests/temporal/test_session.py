"""The ready workflow for one conversation."""

import asyncio

import pytest
from cluster import fake, first_request, query, unique, until
from temporalio.client import WorkflowFailureError, WorkflowUpdateFailedError
from temporalio.exceptions import ApplicationError
from temporalio.worker import Replayer

from supermux.temporal import AgentSpec, Prompt, Response, SessionWorkflow, ask, whole_request


async def refused(handle, update, argument):
    with pytest.raises(WorkflowUpdateFailedError) as raised:
        await handle.execute_update(update, argument)
    return raised.value.cause


async def close(handle):
    await handle.signal(SessionWorkflow.close)
    await handle.result()


async def test_prompts_share_one_conversation_on_one_machine(fleet):
    handle = await fleet.session(fake(instructions="Be brief."))
    first, second = await ask(handle, "[[say walnut]]"), await ask(handle, "[[seen walnut]]")
    assert (first.result(), second.result()) == ("walnut", "seen")
    assert (first.machine, first.session_id) == (second.machine, second.session_id)
    assert first.key != second.key

    await close(handle)
    with pytest.raises(ApplicationError, match="session_closed"):
        await ask(handle, "too late")
    machine = fleet.machine(first.machine)
    stored = await machine.call("sessions.get", sessionId=first.session_id)
    assert (stored["state"], stored["approve"], stored["cwd"]) == ("closed", "ask", str(machine.cwd))
    assert first.machine.id.startswith(machine.cli("coordinator", "status", "--json").split('"storeId":"')[1][:32])


async def test_a_prompt_with_an_id_runs_once(fleet):
    handle, word = await fleet.session(), unique("once")
    prompt = Prompt(f"[[say {word}]]", id="message-1")
    assert await ask(handle, prompt) == await ask(handle, prompt)
    assert len(fleet.prompts_with(word)) == 1
    assert (await refused(handle, SessionWorkflow.send, Prompt("other", id="message-1"))).type == "idempotency_conflict"
    await close(handle)


async def test_a_request_waits_for_an_update_which_may_be_repeated(fleet):
    handle, name = await fleet.session(), unique("allowed")
    asking = asyncio.create_task(ask(handle, f"[[shell touch {name}]] [[say made]]"))
    request = await first_request(handle)
    made = fleet.machine(request.machine).cwd / name
    assert (request.kind, request.truncated, made.exists()) == ("permission", False, False)
    assert f"touch {name}" in request.message
    assert name in str((await whole_request(fleet.client, request))["toolCall"])

    def respond(answer, id=request.id):
        return refused(handle, SessionWorkflow.respond, Response(id, answer))

    assert (await respond(True, id="other")).type == "request_not_found"
    assert (await respond({"type": "sure"})).type == "invalid_input"
    assert (await respond({"type": "deny", "message": "x" * 70_000})).type == "invalid_input"
    assert (await respond({"type": "action", "actionId": "no-such"})).type == "invalid_input"
    assert not made.exists()

    await handle.execute_update(SessionWorkflow.respond, Response(request.id, True))
    assert (await asking).result() == "made"
    assert made.exists()
    assert await query(handle, SessionWorkflow.requests) == []
    await handle.execute_update(SessionWorkflow.respond, Response(request.id, True))
    assert (await respond(False)).type == "invalid_approval_response"
    await close(handle)


async def test_a_denial_runs_nothing_and_a_question_gets_its_answer(fleet):
    handle, name = await fleet.session(fake("claude")), unique("denied")
    asking = asyncio.create_task(ask(handle, f"[[shell touch {name}]] [[say left]]"))
    request = await first_request(handle)
    await handle.execute_update(SessionWorkflow.respond, Response(request.id, False))
    await asking
    assert not (fleet.machine(request.machine).cwd / name).exists()

    asking = asyncio.create_task(ask(handle, "[[ask Which? red blue]] [[result]]"))
    request = await first_request(handle)
    [question] = request.questions
    assert [option["label"] for option in question["options"]] == ["red", "blue"]
    answer = {"type": "answers", "answers": {question["id"]: ["blue"]}}
    await handle.execute_update(SessionWorkflow.respond, Response(request.id, answer))
    assert "blue" in (await asking).result()
    await close(handle)


async def test_a_failed_prompt_has_its_code_and_the_session_goes_on(fleet):
    handle = await fleet.session()
    assert (await ask(handle, Prompt("hi", output_schema={"type": 7}))).error.code == "invalid_input"
    assert (await ask(handle, "[[say first]]")).result() == "first"
    died = await ask(handle, "[[die]]")
    with pytest.raises(ApplicationError) as raised:
        died.result()
    assert (died.state, raised.value.type, raised.value.non_retryable) == ("failed", "agent_lost", True)
    assert (await ask(handle, "[[say again]]")).result() == "again"
    await close(handle)


async def test_a_long_session_continues_as_new_and_loses_nothing(fleet):
    handle, word = await fleet.session(), unique("long")
    # Each answer adds to the history, so the workflow continues as new in mid-turn, with prompts in its queue.
    texts = ["[[shell true]] " * 12 + f"[[say {word}-0]]", *(f"[[say {word}-{n}]]" for n in range(1, 8))]
    ids = [await handle.execute_update(SessionWorkflow.send, Prompt(text, id=f"p{n}")) for n, text in enumerate(texts)]
    answered = []

    async def next_request():
        return next((it.id for it in await query(handle, SessionWorkflow.requests) if it.id not in answered), None)

    for _ in range(12):
        answered.append(await until(next_request))
        await handle.execute_update(SessionWorkflow.respond, Response(answered[-1], True))
    await until(lambda: query(handle, SessionWorkflow.outcome, ids[-1]))
    await handle.execute_update(SessionWorkflow.respond, Response(answered[0], True))
    await handle.execute_update(SessionWorkflow.send, Prompt(texts[0], id="p0"))
    await close(handle)

    assert [(await query(handle, SessionWorkflow.outcome, id)).result() for id in ids] == [
        f"{word}-{n}" for n in range(8)
    ]
    assert fleet.prompts_with(word) == texts
    histories = await fleet.histories(handle)
    assert len(histories) >= 2
    for history in histories:
        await Replayer(workflows=[SessionWorkflow]).replay_workflow(history)


async def test_input_past_a_limit_is_refused(fleet):
    # No machine serves that queue, so every prompt stays in the workflow.
    handle = await fleet.session(fake(queue="nobody"))
    too_long = await refused(handle, SessionWorkflow.send, Prompt("x" * 270_000))
    assert (too_long.type, "262,144" in too_long.message) == ("invalid_input", True)
    for _ in range(3):
        await handle.execute_update(SessionWorkflow.send, Prompt("x" * 250_000))
    assert (await refused(handle, SessionWorkflow.send, Prompt("x" * 250_000))).type == "queue_full"
    await handle.signal(SessionWorkflow.close)
    assert (await refused(handle, SessionWorkflow.send, Prompt("late"))).type == "session_closed"
    await handle.terminate()

    with pytest.raises(WorkflowFailureError) as raised:
        await (await fleet.session(AgentSpec("acp", heartbeat_seconds=0))).result()
    assert raised.value.cause.type == "invalid_input"
