"""What agents ask: permissions and questions."""

from collections.abc import Awaitable, Callable
from typing import cast

from ._transport import Transport
from .protocol import Answer, Request

Verdict = bool | Answer
"""`True` allows this one operation, and `False` denies it. Both decline a question."""

RequestHandler = Callable[[Request], Verdict | Awaitable[Verdict | None] | None]
"""Decides on a request. With `None` the request goes on waiting, for someone else to answer."""


class Requests:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(self, request_id: str) -> Request:
        return cast(Request, await self._transport.call("requests.get", requestId=request_id))

    async def respond(self, request_id: str, verdict: Verdict) -> None:
        """Stores the answer, which then reaches the agent once. The same answer given again succeeds."""
        answer = {"type": "allow" if verdict else "deny"} if isinstance(verdict, bool) else verdict
        await self._transport.call("requests.respond", requestId=request_id, answer=answer)

    async def list(self, session_id: str | None = None) -> list[Request]:
        """The pending requests of one session or of all, oldest first."""
        return cast(list[Request], await self._transport.call("requests.list", sessionId=session_id))
