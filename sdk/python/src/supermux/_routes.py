"""The two ways to a coordinator: its socket on this machine, or a `supermux proxy` that reaches another."""

import asyncio
import json
import os
import posixpath
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ._connection import Connection, ConnectionLost
from ._error import SupermuxError
from ._program import find_coordinator
from .protocol import CoordinatorInfo, Environment, Text

PATIENCE_SECONDS = 15
USAGE_ERROR = 2

StrPath = str | os.PathLike[str]


class Local:
    def __init__(self, program: str, start: bool, state_dir: str | None) -> None:
        self._program, self._start, self._state_dir = program, start, state_dir
        self._limits = ""

    def environment(self, chosen: Mapping[str, str] | None) -> Environment | None:
        """The variables for an agent: those that were chosen, or else this process's."""
        variables = {**os.environ, "SUPERMUX_INHERITED": "1"} if chosen is None else chosen
        return _pairs({**variables, "SUPERMUX_LIMITS": self._limits})

    def directory(self, path: StrPath | None) -> str:
        return os.path.abspath(path or ".")

    async def link(self, last: CoordinatorInfo | None) -> tuple[Connection, CoordinatorInfo]:
        """Raises `ConnectionLost` or `OSError` where it is worth trying again."""
        # A coordinator that dies leaves this file, and one that is stopped removes it.
        if last and not self._endpoint_file().exists():
            raise SupermuxError("core_closed", "the coordinator was stopped")
        try:
            found = await find_coordinator(self._program, self._start, self._state_dir)
        except SupermuxError as error:
            # One that this client may not start is given the time to come back.
            if last and error.code == "coordinator_unavailable":
                raise ConnectionLost from error
            raise
        _require_features(found)
        self._state_dir, self._limits = found["stateDir"], found["callerLimits"]
        endpoint = json.loads(self._endpoint_file().read_bytes())
        connection = await Connection.open(endpoint["socket"])
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return connection, await connection.call("hello", {"token": endpoint["token"], "protocol": 1})
        except BaseException:
            await connection.close()
            raise

    def _endpoint_file(self) -> Path:
        return Path(self._state_dir or "", "coordinator.json")


class Remote:
    """The program runs ssh, explains its failures, and waits for a dropped line to come back."""

    def __init__(self, program: str, start: bool, state_dir: str | None, way: Sequence[str]) -> None:
        self._command = [program, "proxy", *way]
        self._hello = {"protocol": 1, "whenAbsent": "start" if start else "giveUp", "stateDir": state_dir}
        self._home = ""

    def environment(self, chosen: Mapping[str, str] | None) -> Environment | None:
        """This process's variables stay here."""
        return None if chosen is None else _pairs(chosen)

    def directory(self, path: StrPath | None) -> str:
        if not path:
            raise SupermuxError("invalid_input", "a session on another machine needs a `cwd` there")
        return posixpath.join(self._home, os.fspath(path).removeprefix("~/"))

    async def link(self, last: CoordinatorInfo | None) -> tuple[Connection, CoordinatorInfo]:
        connection, process, ending = await self._spawn()
        try:
            info = await connection.call("hello", {**self._hello, "storeId": last and last.get("storeId")})
            if info is None:
                raise SupermuxError("coordinator_unavailable", "no coordinator is running on that machine")
            _require_features(info)
        except ConnectionLost:
            cause = (await ending)[1].decode(errors="replace").strip()
            # A signal has ended it.
            if (process.returncode or 0) < 0:
                raise
            is_usage = process.returncode == USAGE_ERROR
            raise SupermuxError("invalid_input" if is_usage else "startup_failed", cause) from None
        except BaseException:
            await connection.close()
            raise
        self._home = info["home"]
        return connection, info

    async def _spawn(self) -> tuple[Connection, asyncio.subprocess.Process, asyncio.Task[tuple[Any, bytes]]]:
        near, far = socket.socketpair()
        with far:
            try:
                process = await asyncio.create_subprocess_exec(
                    *self._command, stdin=far.fileno(), stdout=far.fileno(), stderr=subprocess.PIPE
                )
            except OSError as error:
                near.close()
                raise SupermuxError("startup_failed", f"{self._command[0]} cannot be started: {error}") from error
        ending = asyncio.create_task(process.communicate())
        return await Connection.to_proxy(near, ending), process, ending


Route = Local | Remote


def _require_features(info: Mapping[str, Any]) -> None:
    if "inlineDefinitions" not in info.get("features", []):
        message = "the coordinator is of an older version; `supermux coordinator stop` leaves its agents running"
        raise SupermuxError("coordinator_incompatible", message)


def _pairs(variables: Mapping[str, str]) -> Environment:
    return [[_text(name), _text(value)] for name, value in variables.items()]


def _text(text: str) -> Text:
    """A variable need not be UTF-8, and then goes as bytes."""
    raw = os.fsencode(text)
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return list(raw)
