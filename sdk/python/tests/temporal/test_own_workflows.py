"""The calls inside a user's workflow."""

import pytest
from cluster import fake, unique, until
from own_workflows import AnswersItself, Impatient, Job, Pipeline, Resuming
from temporalio.client import WorkflowFailureError
from temporalio.worker import Replayer
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions


async def test_prompts_and_activities_mix_and_replay(fleet):
    handle = await fleet.start(Pipeline.run, Job(fake(), "[[say hazel]]"))
    assert await handle.result() == ["HAZEL", "seen"]
    runner = SandboxedWorkflowRunner(restrictions=SandboxRestrictions.default.with_passthrough_modules("supermux"))
    await Replayer(workflows=[Pipeline], workflow_runner=runner).replay_workflow(await handle.fetch_history())


async def test_the_result_of_a_failed_prompt_fails_the_workflow_with_its_code(fleet):
    with pytest.raises(WorkflowFailureError) as raised:
        await (await fleet.start(Pipeline.run, Job(fake(), "[[die]]"))).result()
    assert (raised.value.cause.type, raised.value.cause.non_retryable) == ("agent_lost", True)


async def test_a_workflow_answers_a_request_itself(fleet):
    handle = await fleet.start(AnswersItself.run, Job(fake(), "[[shell echo ran]] [[result]]"))
    assert "ran" in await handle.result()


async def test_the_key_survives_continue_as_new(fleet, gate):
    word = unique("carried")
    handle = await fleet.start(Resuming.run, Job(fake(), f"[[gate {gate}]] [[say {word}]]"))
    await until(lambda: fleet.prompts_with(word))
    gate.touch()
    [outcome] = await handle.result()
    assert (outcome.result(), len(fleet.prompts_with(word))) == (word, 1)
    assert len(await fleet.histories(handle)) == 2


async def test_cancelling_one_call_cancels_its_task_and_keeps_the_session(fleet):
    outcome = await (await fleet.start(Impatient.run, Job(fake(), "[[shell true]]"))).result()
    tasks = (await fleet.machine(outcome.machine).call("tasks.list", sessionId=outcome.session_id))["items"]
    assert (outcome.result(), [task["state"] for task in tasks]) == ("instead", ["cancelled", "completed"])
