"""One socket to one coordinator, with any number of calls in flight."""

import asyncio
import itertools
import json
import socket
import sys
from collections.abc import Awaitable, Mapping
from typing import Any, Self

from ._error import SupermuxError

MAX_REQUEST_BYTES = 64 << 20


class ConnectionLost(Exception):
    """The connection ended first, so nobody knows whether the call took effect."""


class Connection:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, proxy: Awaitable[object] | None
    ) -> None:
        """`proxy` ends with the process at the socket's other end, if that is ours."""
        self._writer, self._proxy = writer, proxy
        self._waiting: dict[int, asyncio.Future[dict[str, Any] | None]] = {}
        self._ids = itertools.count(1)
        self._reading = asyncio.create_task(self._read(reader))

    @classmethod
    async def open(cls, path: str) -> Self:
        return cls(*await asyncio.open_unix_connection(path, limit=sys.maxsize), None)

    @classmethod
    async def to_proxy(cls, near_end: socket.socket, proxy: Awaitable[object]) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=near_end, limit=sys.maxsize), proxy)

    @property
    def has_ended(self) -> bool:
        return self._reading.done()

    async def close(self) -> None:
        self._writer.transport.abort()
        await asyncio.wait([self._reading])
        if self._proxy:
            await asyncio.shield(self._proxy)

    async def call(self, method: str, params: Mapping[str, Any]) -> Any:
        call_id = next(self._ids)
        line = _encode({"id": call_id, "method": method, "params": params})
        if len(line) > MAX_REQUEST_BYTES:
            raise SupermuxError("invalid_input", "the call is over the limit of 64 MiB")
        if self.has_ended:
            raise ConnectionLost
        self._waiting[call_id] = asyncio.get_running_loop().create_future()
        self._send(line)
        try:
            response = await self._waiting[call_id]
        except asyncio.CancelledError:
            self._send(_encode({"method": "$/cancel", "params": {"id": call_id}}))
            raise
        finally:
            del self._waiting[call_id]
        if response is None:
            raise ConnectionLost
        if "error" in response:
            raise SupermuxError(response["error"]["data"]["code"], response["error"]["data"]["message"])
        return response["result"]

    def _send(self, line: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(line)

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                response = json.loads(await reader.readuntil())
                self._settle(response["id"], response)
        except (OSError, asyncio.IncompleteReadError):
            pass
        finally:
            self._writer.close()
            for call_id in self._waiting:
                self._settle(call_id, None)

    def _settle(self, call_id: int, response: dict[str, Any] | None) -> None:
        if (waiter := self._waiting.get(call_id)) and not waiter.done():
            waiter.set_result(response)


def _encode(message: Mapping[str, Any]) -> bytes:
    # The coordinator could not read a NaN, and so could not say whose call it refuses.
    return json.dumps({"jsonrpc": "2.0", **message}, allow_nan=False).encode() + b"\n"
