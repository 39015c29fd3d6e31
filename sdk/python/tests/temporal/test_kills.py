"""200 prompts on three machines, while workers, coordinators and the server are killed at random."""

import asyncio
import os
import random
import signal
from collections import Counter
from functools import partial

from cluster import fake, unique, until
from temporalio.worker import Replayer

from supermux.temporal import Batch, BatchWorkflow

PROMPTS = 200
KILLS = {"worker": 6, "coordinator": 9, "server": 3}
# This many more prompts may end while a kill is due.
LEEWAY = 12


def kill_another_coordinator(machine, dead):
    pid = machine.signal_coordinator(signal.SIGKILL)
    return pid not in dead and pid


async def test_each_prompt_reaches_an_agent_once_and_each_result_comes_back(server, fleet, root):
    seed = os.environ.get("FLEET_SEED") or str(random.randrange(2**32))
    print(f"FLEET_SEED={seed}")
    dice, word = random.Random(seed), unique("kill")
    kinds = [kind for kind, count in KILLS.items() for _ in range(count)]
    dice.shuffle(kinds)
    # Each kill comes once that many prompts have reached an agent.
    moments = sorted(dice.sample(range(1, PROMPTS - LEEWAY), len(kinds)))

    # No prompt ends before the kills that lie well before it, so all of them hit a running batch at any speed.
    gates = [root / f"{word}-{number}" for number in range(len(kinds) + 1)]
    gate_of = [gates[sum(moment + LEEWAY <= n for moment in moments)] for n in range(PROMPTS)]
    prompts = [f"[[gate {gate_of[n]}]] [[say {word} {n}]]" for n in range(PROMPTS)]
    gates[0].touch()

    for machine in fleet.machines:
        machine.kill()
        machine.launch(slots=4)
    batch = Batch(fake(heartbeat_seconds=2), prompts, parallel=12)
    handle = await fleet.start(BatchWorkflow.run, batch)

    killed = {kind: set() for kind in KILLS}
    try:
        for kind, moment, gate in zip(kinds, moments, gates[1:], strict=True):
            await until(lambda moment=moment: len(fleet.prompts_with(word)) >= moment)
            machine = dice.choice(fleet.machines)
            # This only moves the kill within the steps that are under way.
            await asyncio.sleep(dice.random() / 10)
            if kind == "coordinator":
                pid = await until(partial(kill_another_coordinator, machine, killed[kind]))
            elif kind == "worker":
                pid = machine.kill()
                machine.launch(slots=4)
            else:
                for each in fleet.machines:
                    await each.ready()
                pid = server.kill()
                await server.start()
            assert pid, f"the {kind} had ended by itself"
            killed[kind].add(pid)
            gate.touch()
        outcomes = await handle.result()
    finally:
        for machine in fleet.machines:
            machine.kill()

    assert {kind: len(pids) for kind, pids in killed.items()} == KILLS
    assert [it.error or it.text for it in outcomes] == [f"{word} {n}" for n in range(PROMPTS)]
    assert Counter(fleet.prompts_with(word)) == Counter(prompts)
    for machine in fleet.machines:
        ran_here = {prompts[n] for n, outcome in enumerate(outcomes) if outcome.machine.name == machine.name}
        assert ran_here == set(machine.prompts_with(word)) != set()
    replayer = Replayer(workflows=[BatchWorkflow])
    for history in await fleet.histories(handle):
        await replayer.replay_workflow(history)
