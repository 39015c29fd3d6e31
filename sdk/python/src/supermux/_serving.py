"""Takes the calls of this process's tools from the coordinator, and runs them."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._error import SupermuxError
from ._tool import Call, Tool, failure
from ._transport import Transport
from .protocol import Callers, ClientCall, ToolResult

Toolbox = Mapping[str, Sequence[Tool[..., Any]]]
"""Tools by the name of their server."""

logger = logging.getLogger("supermux")


class Serving:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._sessions: dict[str, Toolbox] = {}
        self._renewed: set[str] = set()
        self._groups: set[str] = set()

    def session(self, session_id: str, group: str | None, toolbox: Toolbox) -> None:
        """Serves a session until it is closed, unless its group is served. Call it whenever it may have opened."""
        if not toolbox or group in self._groups:
            return
        if session_id not in self._sessions:
            self._transport.spawn(self._serve_session(session_id))
        self._sessions[session_id] = toolbox
        self._renewed.add(session_id)

    async def group(self, group: str, toolbox: Toolbox) -> None:
        self._groups.add(group)
        try:
            await self._serve({"type": "group", "group": group}, lambda: toolbox)
        finally:
            self._groups.discard(group)

    async def _serve_session(self, session_id: str) -> None:
        try:
            # The news that it is closed may be older than the call that opened it again.
            while session_id in self._renewed:
                self._renewed.remove(session_id)
                await self._serve({"type": "session", "sessionId": session_id}, lambda: self._sessions[session_id])
        except SupermuxError as error:
            if error.code != "core_closed":
                logger.warning("%s lost its tools: %s", session_id, error)
        finally:
            del self._sessions[session_id]

    async def _serve(self, callers: Callers, toolbox: Callable[[], Toolbox]) -> None:
        while call := await self._transport.call("tools.next", callers=callers):
            # If the reply cannot be given, the next call cannot be taken either, and that reports the cause.
            self._transport.spawn(self._answer(call, toolbox()))

    async def _answer(self, call: ClientCall, toolbox: Toolbox) -> None:
        tool = next((tool for tool in toolbox.get(call["server"], ()) if tool.spec["name"] == call["tool"]), None)
        result = await self._run(tool, call) if tool else failure(f"The host no longer has the tool {call['tool']}.")
        try:
            await self._transport.call("tools.reply", callId=call["callId"], result=result)
        except (SupermuxError, TypeError, ValueError) as error:
            result = failure(f"The tool ran, and its result cannot be sent: {error}")
            await self._transport.call("tools.reply", callId=call["callId"], result=result)

    async def _run(self, tool: Tool[..., Any], given: ClientCall) -> ToolResult:
        call = Call(
            call_id=given["callId"],
            session_id=given["sessionId"],
            task_id=given.get("taskId"),
            agent=given["agent"],
            account=given.get("account"),
            metadata=given["metadata"],
        )
        running = self._transport.spawn(tool.answer(given["input"], call))

        async def watch() -> None:
            # The transport repeats this after a reconnect, which tells the next coordinator that the call still runs.
            await self._transport.call("tools.watch", callId=call.call_id)
            call.cancelled.set()
            # A thread would run on unseen, and the stop would be confirmed too early.
            if inspect.iscoroutinefunction(tool.function):
                running.cancel()

        watching = self._transport.spawn(watch())
        await asyncio.wait([running])
        watching.cancel()
        if running.cancelled():
            return failure("The call was cancelled.")
        return failure(repr(error)) if (error := running.exception()) else running.result()
