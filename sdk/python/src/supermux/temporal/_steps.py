"""The names, inputs and results of the activities. Histories hold them, so a new field needs a default."""

from dataclasses import dataclass, field
from typing import Literal

from ._types import AgentSpec, Machine, Outcome, Prompt, Request

PLACE = "supermux.place"
SUBMIT = "supermux.submit"
WAIT = "supermux.wait"
RESPOND = "supermux.respond"
CANCEL = "supermux.cancel"
RELEASE = "supermux.release"
PING = "supermux.ping"
READ = "supermux.read"


def placement_queue(shared_queue: str) -> str:
    """A full machine stops polling for `place`, which must not stop the user's activities on the shared queue."""
    return f"{shared_queue}-place"


@dataclass(frozen=True)
class Place:
    session_id: str
    hold_seconds: float


@dataclass(frozen=True)
class Placement:
    """The worker's settings are in here because a key binds its input, and the next worker may have other settings."""

    machine: Machine
    slots: int
    cwd: str


@dataclass(frozen=True, kw_only=True)
class Submit:
    placement: Placement
    agent: AgentSpec
    session_id: str
    key: str
    prompt: Prompt
    is_first: bool
    is_last: bool


@dataclass(frozen=True, kw_only=True)
class Wait:
    task_id: str
    answer_bytes: int
    request_ids: list[str]
    """With `held`, what the workflow knows already."""
    held: str | None


@dataclass(frozen=True, kw_only=True)
class Progress:
    outcome: Outcome | None = None
    requests: list[Request] = field(default_factory=list)
    held: str | None = None


@dataclass(frozen=True, kw_only=True)
class Cancel:
    session_id: str
    key: str
    task_id: str | None
    """None while the workflow does not know what came of `submit`."""
    previous_task_id: str | None
    answer_bytes: int


@dataclass(frozen=True)
class Read:
    machine: Machine
    what: Literal["answer", "request"]
    id: str
    offset: int


@dataclass(frozen=True)
class Page:
    text: str
    is_last: bool
