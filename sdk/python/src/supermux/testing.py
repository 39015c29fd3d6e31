"""For testing a host with no model and no account."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import blocking
from ._agent import Agent
from ._program import default_program

__all__ = ["Sandbox", "sandbox", "scripted"]


def scripted(rules: Mapping[str, str] | None = None) -> Agent:
    """An agent that does what it is told. Use it as a session's agent, or as the `harness` of a definition.

    It plays the script of the first rule whose key is in the prompt, or else the `[[directives]]` of the prompt itself.
    """
    words = [word for rule in (rules or {}).items() for word in rule]
    return Agent("scripted", "demo", command=[default_program(), "__scripted-agent", *words])


@dataclass(frozen=True)
class Sandbox:
    state_dir: Path
    """For `connect`."""
    cwd: Path
    """An empty working directory."""


@contextmanager
def sandbox() -> Iterator[Sandbox]:
    """Temporary directories. At the end, every agent and the coordinator that run there are ended."""
    with tempfile.TemporaryDirectory(prefix="supermux-") as name:
        box = Sandbox(state_dir=Path(name, "state").resolve(), cwd=Path(name, "work").resolve())
        box.cwd.mkdir()
        try:
            yield box
        finally:
            with blocking.connect(box.state_dir) as client:
                client.call("host.close", mode="shutdown")
