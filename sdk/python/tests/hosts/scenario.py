"""The host of tests/e2e/sdk.rs: scenario.py PROGRAM PROMPT"""

import asyncio
import itertools
import json
import sys
from pathlib import Path

from supermux import Agent, connect, tool
from supermux.testing import scripted


def append(file, line):
    with open(file, "ab", buffering=0) as log:
        log.write(f"{line}\n".encode())


def lines(file):
    return Path(file).read_text(encoding="utf-8").splitlines() if Path(file).exists() else []


def is_stopped():
    return Path("stop").exists()


@tool
async def record(id: str):
    """Records an id"""
    append("calls", id)
    return await asyncio.sleep(0.01, "recorded")


async def log_events(client):
    last = json.loads(["{}", *lines("events")][-1])
    async for event in await client.events(after=last.get("cursor", 0)):
        append("events", json.dumps(event))
        if event["sessionId"] == "scenario" and event.get("state") == "closed":
            return


async def work(session):
    for number in map(str, itertools.count(len(lines("answers")))):
        append(
            "answers", await session.ask(sys.argv[2].replace("ROUND", number), key=number, on_request=lambda _: True)
        )
        if is_stopped():
            break
    await session.close("shutdown")


async def main():
    model = scripted({"Tasks that you delegated": "[[say done]]"})
    lead = Agent("lead", model, tools=[record], subagents={"helper": Agent("helper", model, tools=[record])})
    async with connect() as client:
        session = await client.sessions.get_or_create("scenario", lead)
        await asyncio.gather(log_events(client), work(session))


asyncio.run(main())
