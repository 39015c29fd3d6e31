"""`supermux prune` spares the sessions of open workflows."""

import json

from cluster import fake, until

from supermux.temporal import AgentSpec, SessionWorkflow, ask

KEPT_FOR = "supermux.keptFor"


async def ids_after_prune(machine):
    machine.cli("prune", "--older-than", "0")
    return {session["sessionId"] for session in (await machine.call("sessions.list", page={"limit": 1000}))["items"]}


async def test_a_closed_session_is_spared_until_its_workflow_is_done(lone):
    [machine], handle = lone.machines, await lone.session()
    id = (await ask(handle, "[[say almond]]")).session_id
    [of_batch] = await (await lone.batch(["hello"])).result()
    await machine.call("sessions.close", sessionId=id, mode="shutdown")
    left = await ids_after_prune(machine)
    assert (id in left, of_batch.session_id in left) == (True, False)

    assert (await ask(handle, "[[seen almond]]")).result() == "seen"
    await handle.signal(SessionWorkflow.close)
    await handle.result()
    assert id not in await ids_after_prune(machine)


async def test_children_are_kept_and_released_with_their_lead(lone):
    [machine] = lone.machines
    agents = machine.root / ".config/supermux/agents"
    agents.mkdir(parents=True)
    command = json.dumps(" ".join(fake().command))
    (agents / "helper.toml").write_text(f'description = "Helps"\nharness = "acp"\ncommand = {command}\n')
    (agents / "lead.toml").write_text(
        f'description = "Leads"\nharness = "acp"\ncommand = {command}\n[subagents]\nhelp = "helper"\n'
    )
    handle = await lone.session(AgentSpec("lead", approve="all"))
    outcome = await ask(handle, '[[call agent_run {"agent": "help", "prompt": "hello"}]]')
    assert outcome.error is None
    [child] = (await machine.call("tasks.get", taskId=outcome.task_id))["children"]
    assert handle.id in (await machine.call("sessions.get", sessionId=child["sessionId"]))["metadata"][KEPT_FOR]
    await handle.signal(SessionWorkflow.close)
    await handle.result()
    assert (await machine.call("sessions.get", sessionId=child["sessionId"]))["metadata"] == {}


async def test_the_sweep_unmarks_the_sessions_of_ended_workflows_and_shuts_nothing_down(lone):
    [machine], handles = lone.machines, [await lone.session() for _ in range(4)]
    still_open, foreign, unknown, terminated = [(await ask(handle, "hello")).session_id for handle in handles]

    async def stored(id):
        return await machine.call("sessions.get", sessionId=id)

    mark = (await stored(unknown))["metadata"][KEPT_FOR]
    await machine.call("sessions.setMetadata", sessionId=unknown, metadata={KEPT_FOR: f"{mark}-gone", "note": 1})
    await machine.call("sessions.setMetadata", sessionId=foreign, metadata={KEPT_FOR: "someone else"})
    for handle in handles[1:]:
        await handle.terminate()
    # A worker sweeps when it starts, the oldest session first.
    machine.process.terminate()
    await machine.exit_status()
    await machine.start()

    async def is_swept():
        return (await stored(terminated))["metadata"] == {}

    await until(is_swept)
    assert (await stored(terminated))["state"] == "idle"
    assert (await stored(unknown))["metadata"] == {"note": 1}
    assert (await stored(foreign))["metadata"] == {KEPT_FOR: "someone else"}
    assert handles[0].id in (await stored(still_open))["metadata"][KEPT_FOR]
    await handles[0].terminate()
