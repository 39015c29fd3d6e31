"""Carries each call to the coordinator, as often as it takes to get an answer."""

import asyncio
import time
import uuid
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, TypeVar

from ._connection import Connection, ConnectionLost
from ._error import SupermuxError
from ._routes import PATIENCE_SECONDS, Route
from .protocol import DONE_IF_REPEATED, KEYED, CoordinatorInfo

T = TypeVar("T")

RETRY_SECONDS = 0.05
# A call that outlives this many coordinators in quick succession may be what kills them.
MAX_ATTEMPTS = 100


class Transport:
    info: CoordinatorInfo

    def __init__(self, route: Route) -> None:
        self.route = route
        self._connection: Connection | None = None
        self._linking: asyncio.Task[Connection] | None = None
        self._background: set[asyncio.Task[Any]] = set()
        self._is_closed = False

    async def call(self, method: str, /, **params: Any) -> Any:
        """A parameter that is `None` is left out."""
        given = {name: value for name, value in params.items() if value is not None or name == "metadata"}
        keyed, losses, is_repeat = _with_key(given, KEYED.get(method, ())), 0, False
        while losses < MAX_ATTEMPTS:
            connection, sent_at = await self.connection(), time.monotonic()
            try:
                return await connection.call(method, keyed)
            except SupermuxError as error:
                if is_repeat and error.code == DONE_IF_REPEATED.get(method):
                    return None
                raise
            except ConnectionLost:
                losses, is_repeat = 0 if time.monotonic() - sent_at > PATIENCE_SECONDS else losses + 1, True
        raise SupermuxError("coordinator_unavailable", "the coordinator keeps dying")

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Runs it until the client is closed."""
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._background.discard(task)
        # Whoever cares has awaited it. This keeps asyncio from logging that nobody did.
        _ = task.cancelled() or task.exception()

    async def close(self) -> None:
        self._is_closed = True
        if self._connection:
            await self._connection.close()
        others = self._background - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def connection(self) -> Connection:
        if not self._is_closed and (self._connection is None or self._connection.has_ended):
            if self._linking is None or self._linking.done():
                self._linking = self.spawn(self._link_patiently())
            # In a task of its own, so that a caller who is cancelled does not cancel it for the others.
            await asyncio.wait([linking := self._linking])
            if not self._is_closed:
                return linking.result()
        if self._is_closed or self._connection is None:
            raise SupermuxError("core_closed", "the client was closed")
        return self._connection

    async def _link_patiently(self) -> Connection:
        deadline, last = time.monotonic() + PATIENCE_SECONDS, self._connection
        if last:
            await last.close()
        while time.monotonic() < deadline:
            try:
                self._connection, self.info = await self.route.link(self.info if last else None)
                return self._connection
            except (ConnectionLost, OSError):
                await asyncio.sleep(RETRY_SECONDS)
        raise SupermuxError("coordinator_unavailable", f"no coordinator answered within {PATIENCE_SECONDS} s")


def _with_key(params: Mapping[str, Any], path: Sequence[str]) -> Mapping[str, Any]:
    """`path` leads to the parameter that makes a repeat of the call do nothing twice."""
    if not path:
        return params
    name, *rest = path
    given = params.get(name)
    return {**params, name: _with_key(given or {}, rest) if rest else str(uuid.uuid4()) if given is None else given}
