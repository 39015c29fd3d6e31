import asyncio
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from supermux import Call, RawResult, tool
from supermux.blocking import connect
from supermux.testing import scripted

MODEL = scripted()
free = tool(without_approval=True)


class Point(BaseModel):
    x: int


def test_a_functions_signature_is_its_schema():
    @tool
    def find(json: Annotated[str, Field(description="A query")], call: Call, _limit: int = 3):
        """Finds things."""
        return json

    schema = find.spec["inputSchema"]
    assert (find.spec["description"], list(schema["properties"])) == ("Finds things.", ["json", "_limit"])
    assert (schema["required"], schema["properties"]["json"]["description"]) == (["json"], "A query")
    assert find("direct", None) == "direct"
    with pytest.raises(TypeError, match="by name"):
        tool(lambda *words: words, name="loose")


def test_a_tool_gets_checked_input_and_its_caller_and_the_model_its_result_or_error(client):
    @free
    async def double(point: Point):
        return Point(x=point.x * 2)

    @free
    def who(call: Call):
        return f"{call.metadata} {client.sessions.get(call.session_id).id} {call.task_id}"

    @free
    def moody():
        raise SystemExit("not today")

    @free
    def raw():
        return RawResult({"content": [{"type": "text", "text": text} for text in "ab"]})

    @free
    def huge():
        return "x" * (65 << 20)

    session = client.sessions.create(MODEL, tools=[double, who, moody, raw, huge], metadata="ann")

    def call(text, **options):
        return session.ask(f"[[call {text}]] [[result]]", **options)

    assert call('double {"point": {"x": 2}}') == '{"x":4}'
    assert call('double {"point": {}}') == "Input validation error: point.x: Field required"
    assert call("who") == f"ann {session.id} {session.snapshot()['newestTaskId']}"
    assert ("not today" in call("moody"), call("raw")) == (True, "a\nb")
    assert call("huge").startswith("The tool ran, and its result cannot be sent")
    session.close("shutdown")
    assert call("raw", resume=True) == "a\nb"


def test_the_policy_decides_before_a_tool_runs(client):
    ran = []
    tools = [
        tool(lambda: ran.append("write"), name="write"),
        tool(lambda: ran.append("read"), name="read", read_only=True),
    ]
    client.ask(MODEL, "[[call write]] [[call read]]", tools=tools, on_request=lambda _: False)
    client.ask(MODEL, "[[call write]]", tools=tools, on_request=lambda request: request["tool"] == "write")
    assert ran == ["read", "write"]


@pytest.mark.parametrize("name", ["plain", "awaiting"])
def test_a_stop_cancels_a_call_and_waits_for_it(client, name):
    began, ended = threading.Event(), threading.Event()

    @free
    def plain(call: Call):
        began.set()
        call.cancelled.wait()
        ended.set()

    @free
    async def awaiting():
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    task = client.run(MODEL, f"[[call {name}]]", tools=[plain, awaiting])
    began.wait()
    assert (task.cancel()["state"], ended.is_set()) == ("cancelled", True)


def test_a_call_that_runs_outlives_the_coordinator(client):
    pids = []

    @free
    def slow():
        pids.append(client.coordinator["pid"])
        os.kill(pids[0], signal.SIGKILL)
        while client.coordinator["pid"] == pids[0]:
            client.requests.list()
        return "whole"

    assert (client.ask(MODEL, "[[call slow]] [[result]]", tools=[slow]), len(pids)) == ("whole", 1)


def test_a_call_waits_for_the_next_process_which_may_serve_a_whole_group(client):
    with connect() as old:
        task = old.run(MODEL, "[[call version]] [[result]]", tools=[tool(lambda: "old", name="version")], group="bot")
        request = next(task.requests())
    client.requests.respond(request["id"], True)
    with ThreadPoolExecutor() as pool, connect() as new:
        serving = pool.submit(new.serve, "bot", tools=[tool(lambda: "new", name="version")])
        assert new.tasks.get(task.id).result() == "new"
    assert serving.result() is None


def test_a_stored_session_gets_the_tools_of_today(client):
    for name in ("first", "second"):
        session = client.sessions.get_or_create("chat", MODEL, tools=[tool(lambda: "ran", name=name, read_only=True)])
        assert session.ask(f"[[call {name}]] [[result]]") == "ran"
