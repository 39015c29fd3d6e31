"""The client without `await`. Any number of threads can share one. Each method is that of the async client."""

import functools
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack, overload

from . import _client, _collections, _requests, _session, _task
from ._agent import Agent
from ._client import RunOptions
from ._collections import OwnOfTask
from ._loop import Blocking, Loop, iterates, waits
from ._session import PromptOptions
from .protocol import CoordinatorInfo, Event, Prompt

__all__ = ["Client", "Session", "Task", "connect"]

P = ParamSpec("P")
T = TypeVar("T")


def connect(
    state_dir: str | os.PathLike[str] | None = None,
    *,
    host: str | None = None,
    pipe: Sequence[str] | None = None,
    start: bool = True,
    program: str | os.PathLike[str] | None = None,
) -> "Client":
    """Connects to the coordinator that the `supermux` command uses, and with `start` starts one if none runs."""
    inner = _client.connect(state_dir, host=host, pipe=pipe, start=start, program=program)
    client = Client(Loop(), inner)
    try:
        client._loop.wait(lambda: inner)
    except BaseException:
        client.close()
        raise
    return client


def _gives_session(
    method: Callable[Concatenate[Any, P], Awaitable[_session.Session]],
) -> Callable[Concatenate[Any, P], "Session"]:
    @functools.wraps(method)
    def wait(self: Blocking[Any], /, *args: P.args, **kwargs: P.kwargs) -> "Session":
        return Session(self._loop, waits(method)(self, *args, **kwargs))

    return wait


class Task(Blocking[_task.Task[T]], Generic[T]):
    """One prompt and what comes of it. Iterate over it for its events."""

    wait = waits(_task.Task.wait)
    snapshot = waits(_task.Task.snapshot)
    watch = iterates(_task.Task.watch)
    events = iterates(_task.Task.events)
    requests = iterates(_task.Task.requests)
    cancel = waits(_task.Task.cancel)
    retry = waits(_task.Task.retry)

    @property
    def id(self) -> str:
        return self._inner.id

    @property
    def session(self) -> "Session":
        return Session(self._loop, self._inner.session)

    def result(self) -> T:
        """Waits for its answer. Any other end than `completed` is a `SupermuxError`."""
        return self._loop.wait(self._inner.result)

    def __iter__(self) -> Iterator[Event]:
        return self.events()


class Session(Blocking[_session.Session]):
    """One conversation with one agent."""

    snapshot = waits(_session.Session.snapshot)
    events = iterates(_session.Session.events)
    interrupt = waits(_session.Session.interrupt)
    configure = waits(_session.Session.configure)
    set_metadata = waits(_session.Session.set_metadata)
    fork = _gives_session(_session.Session.fork)
    resume = waits(_session.Session.resume)
    diff = waits(_session.Session.diff)
    merge = waits(_session.Session.merge)
    rewind = waits(_session.Session.rewind)
    undo_rewind = waits(_session.Session.undo_rewind)
    discard = waits(_session.Session.discard)
    close = waits(_session.Session.close)
    forget = waits(_session.Session.forget)

    @property
    def id(self) -> str:
        return self._inner.id

    @overload
    def send(self, prompt: str | Prompt, *, output: None = None, **options: Unpack[PromptOptions]) -> Task[str]: ...
    @overload
    def send(self, prompt: str | Prompt, *, output: type[T], **options: Unpack[PromptOptions]) -> Task[T]: ...
    @overload
    def send(self, prompt: str | Prompt, *, output: object, **options: Unpack[PromptOptions]) -> Task[Any]: ...
    def send(self, prompt: str | Prompt, *, output: object = None, **options: Unpack[PromptOptions]) -> Task[Any]:
        """Queues a prompt. When this returns, the prompt is stored and will reach the agent at most once."""
        return Task(self._loop, self._loop.wait(lambda: self._inner.send(prompt, output=output, **options)))

    @overload
    def ask(self, prompt: str | Prompt, *, output: None = None, **options: Unpack[PromptOptions]) -> str: ...
    @overload
    def ask(self, prompt: str | Prompt, *, output: type[T], **options: Unpack[PromptOptions]) -> T: ...
    @overload
    def ask(self, prompt: str | Prompt, *, output: object, **options: Unpack[PromptOptions]) -> Any: ...
    def ask(self, prompt: str | Prompt, *, output: object = None, **options: Unpack[PromptOptions]) -> Any:
        """Queues a prompt, and waits for the answer."""
        return self._loop.wait(lambda: self._inner.ask(prompt, output=output, **options))


class Sessions(Blocking[_collections.Sessions]):
    create = _gives_session(_collections.Sessions.create)
    get_or_create = _gives_session(_collections.Sessions.get_or_create)
    get = _gives_session(_collections.Sessions.get)
    list = iterates(_collections.Sessions.list)


class Tasks(Blocking[_collections.Tasks]):
    list = iterates(_collections.Tasks.list)

    @overload
    def get(self, id: str, *, output: None = None, **own: Unpack[OwnOfTask]) -> Task[str]: ...
    @overload
    def get(self, id: str, *, output: type[T], **own: Unpack[OwnOfTask]) -> Task[T]: ...
    @overload
    def get(self, id: str, *, output: object, **own: Unpack[OwnOfTask]) -> Task[Any]: ...
    def get(self, id: str, *, output: object = None, **own: Unpack[OwnOfTask]) -> Task[Any]:
        """The stored task with that id. Give it what it was sent with, as far as that lives in a process."""
        return Task(self._loop, self._loop.wait(lambda: self._inner.get(id, output=output, **own)))


class Requests(Blocking[_requests.Requests]):
    get = waits(_requests.Requests.get)
    respond = waits(_requests.Requests.respond)
    list = waits(_requests.Requests.list)


class Client(Blocking[_client.Client]):
    """When the coordinator dies, calls and iterators go on with the next one, and nothing is done twice."""

    serve = waits(_client.Client.serve)
    call = waits(_client.Client.call)

    def __init__(self, loop: Loop, inner: _client.Client) -> None:
        super().__init__(loop, inner)
        self.sessions = Sessions(loop, inner.sessions)
        self.tasks = Tasks(loop, inner.tasks)
        self.requests = Requests(loop, inner.requests)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def coordinator(self) -> CoordinatorInfo:
        """The coordinator that it was last connected to."""
        return self._inner.coordinator

    @overload
    def run(
        self, agent: str | Agent, prompt: str | Prompt, *, output: None = None, **options: Unpack[RunOptions]
    ) -> Task[str]: ...
    @overload
    def run(
        self, agent: str | Agent, prompt: str | Prompt, *, output: type[T], **options: Unpack[RunOptions]
    ) -> Task[T]: ...
    @overload
    def run(
        self, agent: str | Agent, prompt: str | Prompt, *, output: object, **options: Unpack[RunOptions]
    ) -> Task[Any]: ...
    def run(
        self, agent: str | Agent, prompt: str | Prompt, *, output: object = None, **options: Unpack[RunOptions]
    ) -> Task[Any]:
        """Stores a new session together with its first task. With a `key`, a repeat gives the same task again."""
        return Task(self._loop, self._loop.wait(lambda: self._inner.run(agent, prompt, output=output, **options)))

    @overload
    def ask(
        self, agent: str | Agent, prompt: str | Prompt, *, output: None = None, **options: Unpack[RunOptions]
    ) -> str: ...
    @overload
    def ask(self, agent: str | Agent, prompt: str | Prompt, *, output: type[T], **options: Unpack[RunOptions]) -> T: ...
    @overload
    def ask(
        self, agent: str | Agent, prompt: str | Prompt, *, output: object, **options: Unpack[RunOptions]
    ) -> Any: ...
    def ask(
        self, agent: str | Agent, prompt: str | Prompt, *, output: object = None, **options: Unpack[RunOptions]
    ) -> Any:
        """Runs one task, closes its session, and gives the answer."""
        return self._loop.wait(lambda: self._inner.ask(agent, prompt, output=output, **options))

    def events(
        self,
        *,
        after: int | None = None,
        session_ids: Iterable[str] = (),
        group: str | None = None,
        kinds: Iterable[str] = (),
    ) -> Iterator[Event]:
        """The events of every session that pass the filter. `after` is a `cursor`, or 0; without it they begin now."""
        begin = functools.partial(self._inner.events, after=after, session_ids=session_ids, group=group, kinds=kinds)
        return self._loop.iterate(self._loop.wait(begin))

    def close(self) -> None:
        """Disconnects. Agents, tasks and requests stay as they are."""
        if not self._loop.is_closed:
            self._loop.wait(self._inner.close)
            self._loop.close()
