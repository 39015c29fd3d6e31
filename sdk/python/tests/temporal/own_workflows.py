"""Workflows as a user would write them. They run in Temporal's sandbox."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow

from supermux.temporal import AgentSpec, AgentWorkflow, Outcome, Response, SessionState


@dataclass
class Job:
    agent: AgentSpec
    prompt: str
    state: SessionState | None = None


@activity.defn
def shout(text: str) -> str:
    return text.upper()


@workflow.defn
class Pipeline(AgentWorkflow):
    """One prompt in a session of its own, an activity, and two prompts in another session."""

    @workflow.run
    async def run(self, job: Job) -> list[str]:
        first = (await self.ask(job.agent, job.prompt)).result()
        loud = await workflow.execute_activity(shout, first, start_to_close_timeout=timedelta(minutes=1))
        async with self.session(job.agent) as session:
            second = await session.ask(f"[[say {loud}]]")
            return [second.result(), (await session.ask(f"[[seen {loud}]]")).result()]


@workflow.defn
class Resuming(AgentWorkflow):
    """Continues as new in mid-turn, and waits on for a lost machine when it is told to."""

    def __init__(self) -> None:
        super().__init__()
        self.goes_on = False

    @workflow.run
    async def run(self, job: Job) -> list[Outcome]:
        async with self.session(job.agent, job.state) as session:
            if job.state is None:
                self.asking = asyncio.create_task(session.ask(job.prompt))
                await workflow.wait_condition(lambda: session.status.step == "submitting")
                workflow.continue_as_new(Job(job.agent, job.prompt, await session.suspend()))
            outcomes = [await session.wait()]
            while outcomes[-1].state == "lost":
                await workflow.wait_condition(lambda: self.goes_on)
                outcomes.append(await session.wait())
            return outcomes

    @workflow.signal
    def go_on(self) -> None:
        self.goes_on = True


@workflow.defn
class AnswersItself(AgentWorkflow):
    @workflow.run
    async def run(self, job: Job) -> str:
        asking = asyncio.create_task(self.ask(job.agent, job.prompt))
        await workflow.wait_condition(lambda: bool(self.requests()))
        await self.respond(Response(self.requests()[0].id, True))
        return (await asking).result()


@workflow.defn
class SideBySide(AgentWorkflow):
    """Has a prompt in a task that it does not await, which Temporal's cancellation does not reach."""

    @workflow.run
    async def run(self, job: Job) -> None:
        self.aside = asyncio.create_task(self.ask(job.agent, job.prompt))
        await asyncio.gather(self.ask(job.agent, job.prompt), self.ask(job.agent, job.prompt))


@workflow.defn
class Impatient(AgentWorkflow):
    """Gives up on a prompt that asks for something, and goes on in the same session."""

    @workflow.run
    async def run(self, job: Job) -> Outcome:
        async with self.session(job.agent) as session:
            asking = asyncio.create_task(session.ask(job.prompt))
            await workflow.wait_condition(lambda: bool(session.requests))
            asking.cancel()
            return await session.ask("[[say instead]]")
