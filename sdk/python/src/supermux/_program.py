"""Finds the `supermux` program, and has it find or start the coordinator."""

import asyncio
import importlib.metadata
import json
import os
import subprocess
from typing import Any

from ._error import SupermuxError


def default_program() -> str:
    # The wheel's own program is not on PATH while its virtual environment is not activated.
    files = (file for package in importlib.metadata.distributions(name="supermux") for file in package.files or [])
    bundled = (os.path.normpath(str(file.locate())) for file in files if file.name == "supermux")
    return os.environ.get("SUPERMUX_PROGRAM") or next(filter(os.path.isfile, bundled), "supermux")


async def find_coordinator(program: str, start: bool, state_dir: str | None) -> dict[str, Any]:
    """The program knows the rules for locks, races and limits."""
    command = [program, "coordinator", "start" if start else "status", "--json"]
    command += [] if state_dir is None else [f"--state-dir={state_dir}"]
    env = {name: value for name, value in os.environ.items() if name != "SUPERMUX_HOST"}
    try:
        done = await asyncio.to_thread(subprocess.run, command, stdin=subprocess.DEVNULL, capture_output=True, env=env)
    except OSError as error:
        raise SupermuxError("startup_failed", f"{program} cannot be started: {error}") from error
    if not done.stdout.startswith(b"{"):
        cause = done.stderr.decode(errors="replace").strip() or f"it exited with status {done.returncode}"
        raise SupermuxError("startup_failed", f"{program}: {cause}")
    line: dict[str, Any] = json.loads(done.stdout)
    if line["type"] == "error":
        raise SupermuxError(line["code"], line["message"])
    return line
