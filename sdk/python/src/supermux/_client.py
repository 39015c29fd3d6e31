import os
from collections.abc import AsyncIterator, Generator, Iterable, Sequence
from typing import Any, Self, TypeVar, Unpack, overload

from ._agent import Agent, SessionOptions, camel_case, toolbox
from ._collections import Sessions, Tasks
from ._error import SupermuxError
from ._program import default_program
from ._requests import Requests
from ._routes import Local, Remote
from ._serving import Serving
from ._session import PromptOptions, blocks, send_options
from ._task import Output, Task, known
from ._tool import Tool
from ._transport import Transport
from .protocol import CoordinatorInfo, Event, Prompt

T = TypeVar("T")


class RunOptions(SessionOptions, PromptOptions, total=False):
    id: str
    """The session's id."""


def connect(
    state_dir: str | os.PathLike[str] | None = None,
    *,
    host: str | None = None,
    pipe: Sequence[str] | None = None,
    start: bool = True,
    program: str | os.PathLike[str] | None = None,
) -> "Client":
    """Connects to the coordinator that the `supermux` command uses, and with `start` starts one if none runs.

    Await it, or use it with `async with`. `program` is by default `$SUPERMUX_PROGRAM`, the one of this package, or the
    one on `PATH`.

    With `host`, the sessions are those of another machine, through `ssh` or `$SUPERMUX_SSH`. `pipe` is any other
    command that runs `supermux proxy`. Paths are then that machine's, and this process's variables stay here.
    """
    path = None if state_dir is None else os.fspath(state_dir)
    program = default_program() if program is None else os.fspath(program)
    if pipe is not None and (host is not None or isinstance(pipe, str) or not pipe):
        raise ValueError("`pipe` is the list of a command's words, and takes the place of `host`")
    if host is None and pipe is None:
        return Client(Transport(Local(program, start, path)))
    return Client(Transport(Remote(program, start, path, ["--", *pipe] if pipe else [f"--host={host}"])))


class Client:
    """When the coordinator dies, calls and iterators go on with the next one, and nothing is done twice."""

    def __init__(self, transport: Transport) -> None:
        self._transport, self._serving = transport, Serving(transport)
        self.sessions = Sessions(transport, self._serving)
        self.tasks = Tasks(transport, self.sessions)
        self.requests = Requests(transport)

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._transport.connection()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def coordinator(self) -> CoordinatorInfo:
        """The coordinator that it was last connected to."""
        return self._transport.info

    @overload
    async def run(
        self, agent: str | Agent, prompt: str | Prompt, *, output: None = None, **options: Unpack[RunOptions]
    ) -> Task[str]: ...
    @overload
    async def run(
        self, agent: str | Agent, prompt: str | Prompt, *, output: type[T], **options: Unpack[RunOptions]
    ) -> Task[T]: ...
    @overload
    async def run(
        self, agent: str | Agent, prompt: str | Prompt, *, output: object, **options: Unpack[RunOptions]
    ) -> Task[Any]: ...
    async def run(
        self, agent: str | Agent, prompt: str | Prompt, *, output: object = None, **options: Unpack[RunOptions]
    ) -> Task[Any]:
        """Stores a new session together with its first task. With a `key`, a repeat gives the same task again.

        With `output`, a type that Pydantic can check or a JSON Schema, the task's result is such a value.
        """
        wanted = None if output is None else Output(output)
        of_prompt = {name: value for name, value in options.items() if name in PromptOptions.__annotations__}
        of_session = {name: value for name, value in options.items() if name not in of_prompt}
        new = await self.sessions._new(agent, options.get("id"), of_session)
        receipt = await self._transport.call(
            "sessions.run", session=new, prompt=blocks(prompt), options=send_options(of_prompt, wanted)
        )
        session = self.sessions._handle(receipt["sessionId"], options.get("group"), agent, options)
        return Task(session, receipt["taskId"], wanted, options.get("on_request"))

    @overload
    async def ask(
        self, agent: str | Agent, prompt: str | Prompt, *, output: None = None, **options: Unpack[RunOptions]
    ) -> str: ...
    @overload
    async def ask(
        self, agent: str | Agent, prompt: str | Prompt, *, output: type[T], **options: Unpack[RunOptions]
    ) -> T: ...
    @overload
    async def ask(
        self, agent: str | Agent, prompt: str | Prompt, *, output: object, **options: Unpack[RunOptions]
    ) -> Any: ...
    async def ask(
        self, agent: str | Agent, prompt: str | Prompt, *, output: object = None, **options: Unpack[RunOptions]
    ) -> Any:
        """Runs one task, closes its session, and gives the answer."""
        options.setdefault("close", True)
        return await (await self.run(agent, prompt, output=output, **options)).result()

    async def events(
        self,
        *,
        after: int | None = None,
        session_ids: Iterable[str] = (),
        group: str | None = None,
        kinds: Iterable[str] = (),
    ) -> AsyncIterator[Event]:
        """The events of every session that pass the filter.

        `after` is an event's `cursor`, or 0. Without it, they begin when this has been awaited.
        """
        wanted = camel_case({"session_ids": list(session_ids), "group": group, "kinds": list(kinds)})

        async def follow(cursor: int) -> AsyncIterator[Event]:
            while True:
                page = await self._transport.call("events.all", after=cursor, filter=wanted)
                for event in known(page["events"]):
                    yield event
                cursor = page["cursor"]

        return follow((await self._transport.call("events.all"))["cursor"] if after is None else after)

    async def serve(
        self, group: str, *, agent: str | Agent | None = None, tools: Sequence[Tool[..., Any]] = ()
    ) -> None:
        """Runs these tools for every session of the group, until the client is closed or the coordinator is stopped."""
        try:
            await self._serving.group(group, toolbox(agent, tools))
        except SupermuxError as error:
            if error.code != "core_closed":
                raise

    async def call(self, method: str, /, **params: Any) -> Any:
        """Any method of the protocol, with the protocol's names. It is keyed and repeated like every other call."""
        return await self._transport.call(method, **params)

    async def close(self) -> None:
        """Disconnects. Agents, tasks and requests stay as they are."""
        await self._transport.close()
