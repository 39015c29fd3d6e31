"""The worker's tie to one copy of one store.

A key makes a repeated `submit` harmless only in the store that has seen the first one. A restored backup has the same
`storeId` and may lack that key. So a machine's id also has a random part, which is in a file that backups leave out.
"""

import fcntl
import json
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from .._client import Client, connect
from .._connection import Connection, ConnectionLost
from .._error import SupermuxError
from .._program import default_program, find_coordinator
from ..protocol import Environment, SessionSnapshot

GROUP = "temporal"
IDENTITY_FILE = "temporal-machine.json"
MAX_ATTEMPTS = 10


class Unavailable(Exception):
    """No coordinator of this store has answered, so nobody knows whether the call took effect."""


class Store:
    def __init__(self, directory: Path, client: Client, identity_file: TextIO) -> None:
        self._directory, self._client, self._identity_file = directory, client, identity_file
        self._store_id = client.coordinator["storeId"]
        self._inode = (directory / "store.db").stat().st_ino
        self.machine_id = f"{self._store_id}-{self._name_this_copy()}"
        self.is_replaced = False

    async def call(self, method: str, /, **params: Any) -> Any:
        """Like the client's `call`, which would also repeat it on a store that has taken this one's place."""
        for _ in range(MAX_ATTEMPTS):
            connection = await self._connection()
            with suppress(ConnectionLost):
                return await connection.call(method, {name: it for name, it in params.items() if it is not None})
        raise Unavailable("the coordinator keeps dying")

    async def sessions(self, *, open_only: bool) -> AsyncIterator[SessionSnapshot]:
        """Those that workflows have made, and their children."""
        wanted = {"group": GROUP, "closedLimit": 0} if open_only else {"group": GROUP}
        request: dict[str, str] | None = {}
        while request is not None:
            page = await self.call("sessions.list", filter=wanted, page=request)
            for session in page["items"]:
                yield session
            request = {"cursor": page["nextCursor"]} if "nextCursor" in page else None

    async def environment(self) -> Environment | None:
        """The worker's variables, less Temporal's. With those an agent could answer its own requests."""
        await self._connection()
        variables = {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
        return self._client._transport.route.environment({**variables, "SUPERMUX_INHERITED": "1"})

    async def close(self) -> None:
        await self._client.close()

    async def _connection(self) -> Connection:
        self._check_identity()
        client = self._client
        try:
            connection = await client._transport.connection()
        except SupermuxError as error:
            # A client never outlives `supermux coordinator stop`, and a worker has to.
            if error.code == "core_closed" and client is self._client:
                self._client = connect(self._directory)
                await client.close()
            raise Unavailable(str(error)) from None
        self.is_replaced |= client.coordinator["storeId"] != self._store_id
        self._check_identity()
        return connection

    def _check_identity(self) -> None:
        try:
            held, found = os.fstat(self._identity_file.fileno()), (self._directory / IDENTITY_FILE).stat()
            self.is_replaced |= not os.path.samestat(held, found)
            self.is_replaced |= (self._directory / "store.db").stat().st_ino != self._inode
        except FileNotFoundError:
            self.is_replaced = True
        if self.is_replaced:
            raise Unavailable("the store was replaced")

    def _name_this_copy(self) -> str:
        """The inode gives away a copy that was made with `cp`, which has the file too."""
        file, this = self._identity_file, {"storeId": self._store_id, "inode": self._inode}
        with suppress(ValueError, KeyError, TypeError):
            if (stored := json.load(file))["of"] == this:
                return str(stored["copy"])
        name = secrets.token_hex(4)
        file.seek(0)
        file.truncate()
        json.dump({"of": this, "copy": name}, file)
        file.flush()
        os.fsync(file.fileno())
        return name


@asynccontextmanager
async def open_store(state_dir: str | os.PathLike[str] | None) -> AsyncIterator[Store]:
    """Starts a coordinator if none runs. A store has one worker, whose memory orders `submit` and `cancel`."""
    found = await find_coordinator(default_program(), True, None if state_dir is None else os.fspath(state_dir))
    directory = Path(found["stateDir"])
    with os.fdopen(os.open(directory / IDENTITY_FILE, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SupermuxError("state_locked", f"another worker serves {directory}") from None
        store = Store(directory, await connect(directory), file)
        try:
            yield store
        finally:
            await store.close()
