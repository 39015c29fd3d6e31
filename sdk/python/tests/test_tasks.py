import asyncio
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, field_validator

from supermux import Agent, SupermuxError, connect
from supermux.testing import scripted

MODEL = scripted()


def test_an_answer_is_whole_whatever_its_characters(client, monkeypatch):
    monkeypatch.setenv("NOT_UTF8", "\udcff")
    text = "a\u2028b\r中😀" + "x" * 500_000
    assert client.ask(MODEL, text) == text
    with pytest.raises(SupermuxError, match="no luck"):
        client.ask(MODEL, "[[fail no luck]]")
    with pytest.raises(SupermuxError, match=r"^unknown_agent"):
        client.ask("nobody", "hi")
    with pytest.raises(SupermuxError, match=r"^invalid_input.*aprove"):
        client.ask(MODEL, "hi", aprove="all")


def test_a_tasks_events_end_with_it_and_can_be_taken_up_at_any_one(client):
    everything = client.events(kinds=["message.completed"])
    session = client.sessions.create(MODEL)
    session.ask("before")
    task = session.send("[[say one]]")
    events = list(task)
    assert [events[0]["kind"], events[-1]["kind"]] == ["message.accepted", "message.completed"]
    assert [event["text"] for event in events if event["kind"] == "assistant-message"] == ["one"]
    assert list(task.events(after=events[1]["seq"])) == events[2:]
    assert next(everything)["kind"] == "message.completed"
    session.close("shutdown")
    assert list(session.events()) == list(session.events(follow=False))


def test_an_output_schema_gives_a_value(client):
    class Count(BaseModel):
        n: int

    class Many(Count):
        @field_validator("n")
        @classmethod
        def is_many(cls, n):
            raise ValueError("too few")

    @dataclass
    class Plain:
        n: int

    def ask(output):
        return client.ask(scripted({"": '[[say {"n": 3}]]'}), "count", output=output)

    assert [ask(Count), ask(Plain), ask(dict[str, int]), ask({})] == [Count(n=3), Plain(3), {"n": 3}, {"n": 3}]
    for misfit in (list[int], Many):
        with pytest.raises(SupermuxError, match=r"^output_invalid"):
            ask(misfit)


def test_requests_go_to_their_tasks_handler_or_wait(client):
    session, script = client.sessions.create(MODEL), "[[permission deploy]] [[result]]"
    waiting = session.send(script)
    request = next(waiting.requests())
    behind = session.send(script, on_request=lambda _: True)
    behind.snapshot()
    assert client.requests.list(session.id) == [client.requests.get(request["id"])]
    client.requests.respond(request["id"], False)
    assert [waiting.result(), behind.result()] == ["denied", "allowed"]

    async def choose(request):
        return {"type": "answers", "answers": {request["questions"][0]["id"]: ["pear"]}}

    assert session.ask("[[ask Which? | kiwi | pear]] [[result]]", on_request=choose) == "pear"
    with pytest.raises(ZeroDivisionError):
        session.ask(script, on_request=lambda _: 1 / 0)
    assert len(client.requests.list()) == 1


def test_a_teams_requests_reach_its_leads_caller(client):
    helper = Agent("helper", scripted({"help": "[[permission deploy]] [[result]]"}))
    model = scripted({'"allowed"': "[[say deployed]]", "go": '[[call agent_run {"agent":"h","prompt":"help"}]]'})
    assert client.ask(Agent("lead", model, subagents={"h": helper}), "go", on_request=lambda _: True) == "deployed"
    assert [session["definition"] for session in client.sessions.list()] == ["lead", "helper"]
    assert len(list(client.tasks.list())) == 2


def test_a_cancelled_wait_cancels_no_task(box):
    async def main():
        async with connect() as client:
            task = await client.run(MODEL, "[[gate open]] [[say whole]]")
            waiting = asyncio.create_task(task.result())
            await task.snapshot()
            waiting.cancel()
            (box.cwd / "open").touch()
            return await (await client.tasks.get(task.id)).result(), waiting.cancelled()

    assert asyncio.run(main()) == ("whole", True)


def test_every_method_of_a_session_works(client):
    session = client.sessions.get_or_create("chat", MODEL, env={"PATH": "/bin"})
    session.set_metadata({"user": "ann"})
    assert session.send("[[gate never]]").cancel()["state"] == "cancelled"
    assert session.interrupt("discard") == "already_idle"
    failed = session.send("[[fail once]]")
    assert "failedAt" in failed.wait()
    failed.retry()
    assert "continu" in failed.result().lower()
    for unsupported in (session.fork, lambda: session.configure({"model": "other"})):
        with pytest.raises(SupermuxError):
            unsupported()
    session.close("shutdown")
    with pytest.raises(SupermuxError, match=r"^environment_required"):
        client.sessions.get("chat").resume()
    session.resume()
    assert session.snapshot()["metadata"] == {"user": "ann"}
    session.close("shutdown")
    session.forget()
    with pytest.raises(SupermuxError, match=r"^session_not_found"):
        session.snapshot()
