import asyncio
import json
import os
import signal

import pytest

import supermux
from supermux import SupermuxError
from supermux.blocking import connect
from supermux.testing import scripted


def test_what_cannot_be_connected_to_says_why(box):
    with pytest.raises(SupermuxError, match=r"^coordinator_unavailable"):
        connect(start=False)
    with pytest.raises(SupermuxError, match=r"^startup_failed"):
        connect(program=box.cwd / "missing")


def test_a_coordinator_that_dies_is_replaced_and_one_that_is_stopped_is_not(client):
    task, before = client.run(scripted(), "[[gate never]]", key="once"), client.coordinator
    os.kill(before["pid"], signal.SIGKILL)
    assert client.run(scripted(), "[[gate never]]", key="once").id == task.id
    assert (client.coordinator["pid"] == before["pid"], client.coordinator["storeId"]) == (False, before["storeId"])
    client.call("host.close", mode="detach")
    with pytest.raises(SupermuxError, match=r"^core_closed"):
        task.result()


def test_an_agent_gets_the_callers_umask(client, box):
    before = os.umask(0o027)
    try:
        with connect() as own:
            command = ["sh", "-c", 'umask >umask && exec "$@"', "sh", *scripted().options["command"]]
            own.ask("demo", "hi", command=command)
    finally:
        os.umask(before)
    assert (box.cwd / "umask").read_text() == "0027\n"


def test_a_lost_call_is_repeated_under_the_same_key_and_newer_event_kinds_are_passed_over(box):
    socket, program, keys = str(box.cwd / "s"), box.cwd / "program", []
    line = {"type": "coordinator", "features": ["inlineDefinitions"], "stateDir": str(box.cwd), "callerLimits": ""}
    program.write_text(f"#!/bin/sh\necho '{json.dumps(line)}'\n")
    program.chmod(0o755)
    (box.cwd / "coordinator.json").write_text(json.dumps({"socket": socket, "token": "t"}))
    events = [{"kind": "from-the-future"}, {"kind": "turn-start"}]
    result = {"sessionId": "s", "taskId": "t", "events": events, "cursor": 2, "ended": True}

    async def attend(reader, writer):
        try:
            async for text in reader:
                request = json.loads(text)
                if request["method"] == "sessions.run":
                    keys.append(request["params"]["options"]["key"])
                    if len(keys) == 1:
                        break
                writer.write(json.dumps({"id": request["id"], "result": result}).encode() + b"\n")
        finally:
            writer.close()

    async def main():
        async with await asyncio.start_unix_server(attend, socket), supermux.connect(program=program) as client:
            return [event async for event in await client.run("demo", "hi")]

    assert asyncio.run(main()) == events[1:]
    assert keys == [keys[0]] * 2
