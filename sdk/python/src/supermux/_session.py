from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, Unpack, cast, overload

from ._agent import camel_case
from ._requests import RequestHandler
from ._serving import Serving, Toolbox
from ._task import Output, Task, known
from ._transport import Transport
from .protocol import (
    Applied,
    CloseMode,
    ConfigurationPatch,
    Diff,
    DiffKeywords,
    Environment,
    Event,
    ForkKeywords,
    Interruption,
    MergeKeywords,
    MergeResult,
    Prompt,
    Queued,
    ResumeKeywords,
    SendKeywords,
    SessionSnapshot,
    WorktreeInfo,
)

T = TypeVar("T")


class PromptOptions(SendKeywords, total=False):
    on_request: RequestHandler
    """Is given each request of the task and of its descendants. Without it, they wait until someone answers."""


@dataclass(frozen=True)
class Belongings:
    """What only this process has of a session."""

    transport: Transport
    serving: Serving
    toolbox: Toolbox
    env: Mapping[str, str] | None = field(repr=False)
    group: str | None


def blocks(prompt: str | Prompt) -> Prompt:
    return [{"type": "text", "text": prompt}] if isinstance(prompt, str) else prompt


def send_options(options: Mapping[str, Any], output: Output | None) -> dict[str, Any]:
    return camel_case({**options, "on_request": None, "output_schema": output and output.schema})


class Session:
    """One conversation with one agent. Dropping it changes nothing."""

    def __init__(self, id: str, own: Belongings) -> None:
        self.id = id
        self._own, self._transport = own, own.transport
        self._serve_tools()

    @overload
    async def send(
        self, prompt: str | Prompt, *, output: None = None, **options: Unpack[PromptOptions]
    ) -> Task[str]: ...
    @overload
    async def send(self, prompt: str | Prompt, *, output: type[T], **options: Unpack[PromptOptions]) -> Task[T]: ...
    @overload
    async def send(self, prompt: str | Prompt, *, output: object, **options: Unpack[PromptOptions]) -> Task[Any]: ...
    async def send(self, prompt: str | Prompt, *, output: object = None, **options: Unpack[PromptOptions]) -> Task[Any]:
        """Queues a prompt. When this returns, the prompt is stored and will reach the agent at most once.

        With `output`, a type that Pydantic can check or a JSON Schema, the task's result is such a value.
        """
        wanted = None if output is None else Output(output)
        sent = {**send_options(options, wanted), "environment": self._environment()}
        receipt = await self._call("tasks.send", prompt=blocks(prompt), options=sent)
        self._serve_tools()
        return Task(self, receipt["taskId"], wanted, options.get("on_request"))

    @overload
    async def ask(self, prompt: str | Prompt, *, output: None = None, **options: Unpack[PromptOptions]) -> str: ...
    @overload
    async def ask(self, prompt: str | Prompt, *, output: type[T], **options: Unpack[PromptOptions]) -> T: ...
    @overload
    async def ask(self, prompt: str | Prompt, *, output: object, **options: Unpack[PromptOptions]) -> Any: ...
    async def ask(self, prompt: str | Prompt, *, output: object = None, **options: Unpack[PromptOptions]) -> Any:
        """Queues a prompt, and waits for the answer."""
        return await (await self.send(prompt, output=output, **options)).result()

    async def snapshot(self) -> SessionSnapshot:
        return cast(SessionSnapshot, await self._call("sessions.get"))

    async def events(self, *, after: int = 0, follow: bool = True, native: bool = False) -> AsyncIterator[Event]:
        """The events after that `seq`. With `follow` also those to come, until the session is closed."""
        end: int | None = None
        while end is None or after < end:
            page = await self._call("events.read", query={"after": after, "follow": follow, "native": native})
            for event in known(page["events"]):
                yield event
            after = page["cursor"]
            # A reader that does not follow must end, however fast the agent writes.
            if follow:
                end = page["newest"] if page["closed"] else None
            elif end is None:
                end = page["newest"]

    async def interrupt(self, queued: Queued) -> Interruption:
        """Tells the agent to end its turn. Queued tasks are cancelled, or kept until the queue is released."""
        return cast(Interruption, await self._call("sessions.interrupt", queued=queued))

    async def configure(self, patch: ConfigurationPatch) -> Applied:
        """Changes the model, effort or tier. `None` returns one to its default."""
        return cast(Applied, await self._call("sessions.configure", patch=patch))

    async def set_metadata(self, metadata: object) -> None:
        await self._call("sessions.setMetadata", metadata=metadata)

    async def fork(self, **options: Unpack[ForkKeywords]) -> "Session":
        """Creates a session on a copy of the conversation, with the same tools."""
        fork = await self._call("sessions.fork", options={**camel_case(options), "environment": self._environment()})
        return Session(fork["sessionId"], self._own)

    async def resume(self, **options: Unpack[ResumeKeywords]) -> None:
        """Opens it again on the same conversation."""
        await self._call("sessions.resume", options={**camel_case(options), "environment": self._environment()})
        self._serve_tools()

    async def diff(self, **options: Unpack[DiffKeywords]) -> Diff:
        """What it has changed in its worktree and not yet merged, or what one task has changed."""
        return cast(Diff, await self._call("worktrees.diff", options=camel_case(options)))

    async def merge(self, **options: Unpack[MergeKeywords]) -> MergeResult:
        """Lands its work, committed or not, on the branch that it began from."""
        given = {**camel_case(options), "environment": self._environment()}
        return cast(MergeResult, await self._call("worktrees.merge", options=given))

    async def rewind(self, task_id: str) -> WorktreeInfo:
        """Puts its files back as they were when that task ended."""
        return cast(WorktreeInfo, await self._call("worktrees.rewind", taskId=task_id))

    async def undo_rewind(self) -> WorktreeInfo:
        return cast(WorktreeInfo, await self._call("worktrees.rewind"))

    async def discard(self, *, force: bool = False) -> None:
        """Shuts it down, and removes its worktree and branch. Unmerged work needs `force`."""
        await self._call("worktrees.discard", force=force)

    async def close(self, mode: CloseMode) -> None:
        """`shutdown` cancels its work and ends its agent. `detach` leaves both running."""
        await self._call("sessions.close", mode=mode)

    async def forget(self) -> None:
        """Deletes a closed session with its tasks and events."""
        await self._call("sessions.forget")

    async def _call(self, method: str, **params: Any) -> Any:
        return await self._transport.call(method, sessionId=self.id, **params)

    def _environment(self) -> Environment | None:
        return self._transport.route.environment(self._own.env)

    def _serve_tools(self) -> None:
        self._own.serving.session(self.id, self._own.group, self._own.toolbox)
