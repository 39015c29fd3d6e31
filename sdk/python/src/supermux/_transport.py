"""Carries each call to the coordinator, as often as it takes to get an answer."""

import asyncio
import json
import os
import time
import uuid
from collections.abc import Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ._connection import Connection, ConnectionLost
from ._error import SupermuxError
from ._program import find_coordinator
from .protocol import DONE_IF_REPEATED, KEYED, CoordinatorInfo, Environment, Text

T = TypeVar("T")

PATIENCE_SECONDS = 15
RETRY_SECONDS = 0.05
# A call that outlives this many coordinators in quick succession may be what kills them.
MAX_ATTEMPTS = 100


class Transport:
    info: CoordinatorInfo

    def __init__(self, program: str, start: bool, state_dir: str | None) -> None:
        self._program, self._start, self._state_dir = program, start, state_dir
        self._limits = ""
        self._connection: Connection | None = None
        self._linking: asyncio.Task[Connection] | None = None
        self._background: set[asyncio.Task[Any]] = set()
        self._is_closed = False

    def environment(self, chosen: Mapping[str, str] | None) -> Environment:
        """The variables for an agent: those that were chosen, or else this process's."""
        variables = {**os.environ, "SUPERMUX_INHERITED": "1"} if chosen is None else chosen
        return [[_text(name), _text(value)] for name, value in {**variables, "SUPERMUX_LIMITS": self._limits}.items()]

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
        deadline, is_first = time.monotonic() + PATIENCE_SECONDS, self._connection is None
        while time.monotonic() < deadline:
            # A coordinator that dies leaves this file, and one that is stopped removes it.
            if not is_first and not self._endpoint_file().exists():
                raise SupermuxError("core_closed", "the coordinator was stopped")
            try:
                return await self._link()
            except SupermuxError as error:
                # One that this client may not start is given the time to come back.
                if is_first or error.code != "coordinator_unavailable":
                    raise
            except (ConnectionLost, OSError):
                pass
            await asyncio.sleep(RETRY_SECONDS)
        raise SupermuxError("coordinator_unavailable", f"no coordinator answered within {PATIENCE_SECONDS} s")

    async def _link(self) -> Connection:
        found = await find_coordinator(self._program, self._start, self._state_dir)
        if "inlineDefinitions" not in found.get("features", []):
            message = "the coordinator is of an older version; `supermux coordinator stop` leaves its agents running"
            raise SupermuxError("coordinator_incompatible", message)
        self._state_dir, self._limits = found["stateDir"], found["callerLimits"]
        endpoint = json.loads(self._endpoint_file().read_bytes())
        connection = await Connection.open(endpoint["socket"])
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                self.info = await connection.call("hello", {"token": endpoint["token"], "protocol": 1})
        except BaseException:
            await connection.close()
            raise
        self._connection = connection
        return connection

    def _endpoint_file(self) -> Path:
        return Path(self._state_dir or "", "coordinator.json")


def _text(text: str) -> Text:
    """A variable need not be UTF-8, and then goes as bytes."""
    raw = os.fsencode(text)
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return list(raw)


def _with_key(params: Mapping[str, Any], path: Sequence[str]) -> Mapping[str, Any]:
    """`path` leads to the parameter that makes a repeat of the call do nothing twice."""
    if not path:
        return params
    name, *rest = path
    given = params.get(name)
    return {**params, name: _with_key(given or {}, rest) if rest else str(uuid.uuid4()) if given is None else given}
