"""Creating, finding and listing sessions and tasks."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, TypedDict, TypeVar, Unpack, overload

from ._agent import Agent, SessionOptions, camel_case, new_session, own_servers, toolbox
from ._requests import RequestHandler
from ._serving import Serving
from ._session import Belongings, Session
from ._task import Output, Task
from ._tool import Tool
from ._transport import Transport
from .protocol import SessionSnapshot, TaskSummary

T = TypeVar("T")


class Own(TypedDict, total=False):
    """What a session was created with, as far as that lives in a process."""

    agent: str | Agent
    tools: Sequence[Tool[..., Any]]
    env: Mapping[str, str]


class OwnOfTask(Own, total=False):
    on_request: RequestHandler


class Sessions:
    def __init__(self, transport: Transport, serving: Serving) -> None:
        self._transport, self._serving = transport, serving

    async def create(
        self, agent: str | Agent, *, id: str | None = None, key: str | None = None, **options: Unpack[SessionOptions]
    ) -> Session:
        """Creates a session, and waits until its agent takes prompts."""
        created = await self._transport.call("sessions.create", session=await self._new(agent, id, options), key=key)
        return self._handle(created["sessionId"], created.get("group"), agent, options)

    async def get_or_create(self, id: str, agent: str | Agent, **options: Unpack[SessionOptions]) -> Session:
        """The session with that id, opened again if it was closed, or else a new one.

        A stored one keeps its options, but gets these tools.
        """
        stored = await self._transport.call("sessions.getOrCreate", session=await self._new(agent, id, options))
        return await self._take_up(stored, agent, options)

    async def get(self, id: str, **own: Unpack[Own]) -> Session:
        """The stored session with that id, open or not. Give it its tools again, and its `env` if it had one."""
        return await self._take_up(await self._transport.call("sessions.get", sessionId=id), own.get("agent"), own)

    def list(self, *, agent: str | None = None, group: str | None = None) -> AsyncIterator[SessionSnapshot]:
        """The sessions that exist now, oldest first."""
        return _paged(self._transport, "sessions.list", filter=camel_case({"agent": agent, "group": group}))

    async def _new(self, agent: str | Agent, id: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
        # This process's limits, and another machine's home, are learned while connecting.
        await self._transport.connection()
        environment = self._transport.route.environment(options.get("env"))
        return {**new_session(agent, {**options, "id": id}, self._transport.route), "environment": environment}

    def _handle(self, id: str, group: str | None, agent: str | Agent | None, own: Mapping[str, Any]) -> Session:
        tools = toolbox(agent, own.get("tools"))
        return Session(id, Belongings(self._transport, self._serving, tools, own.get("env"), group))

    async def _take_up(self, stored: SessionSnapshot, agent: str | Agent | None, own: Mapping[str, Any]) -> Session:
        for server in own_servers(agent, own.get("tools")):
            await self._transport.call("tools.register", sessionId=stored["sessionId"], server=server)
        return self._handle(stored["sessionId"], stored.get("group"), agent, own)


class Tasks:
    def __init__(self, transport: Transport, sessions: Sessions) -> None:
        self._transport, self._sessions = transport, sessions

    @overload
    async def get(self, id: str, *, output: None = None, **own: Unpack[OwnOfTask]) -> Task[str]: ...
    @overload
    async def get(self, id: str, *, output: type[T], **own: Unpack[OwnOfTask]) -> Task[T]: ...
    @overload
    async def get(self, id: str, *, output: object, **own: Unpack[OwnOfTask]) -> Task[Any]: ...
    async def get(self, id: str, *, output: object = None, **own: Unpack[OwnOfTask]) -> Task[Any]:
        """The stored task with that id. Give it what it was sent with, as far as that lives in a process."""
        task = await self._transport.call("tasks.get", taskId=id)
        stored = await self._transport.call("sessions.get", sessionId=task["sessionId"])
        session = await self._sessions._take_up(stored, own.get("agent"), own)
        return Task(session, id, None if output is None else Output(output), own.get("on_request"))

    def list(self, session_id: str | None = None) -> AsyncIterator[TaskSummary]:
        """The tasks that exist now, of one session or of all, oldest first."""
        return _paged(self._transport, "tasks.list", sessionId=session_id)


async def _paged(transport: Transport, method: str, **params: Any) -> AsyncIterator[Any]:
    request: dict[str, str] | None = {}
    while request is not None:
        page = await transport.call(method, page=request, **params)
        for item in page["items"]:
            yield item
        request = {"cursor": page["nextCursor"]} if "nextCursor" in page else None
