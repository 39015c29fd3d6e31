"""What callers give to workflows and get from them. All of it is stored in Temporal's history."""

import json
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, get_args

from temporalio.exceptions import ApplicationError

from ..protocol import Approve, OnLimit

DEFAULT_QUEUE = "supermux"


def refusal(code: str, message: str, *details: object) -> ApplicationError:
    """An error that a retry would not mend. Its `type` is the code."""
    return ApplicationError(message, *details, type=code, non_retryable=True)


@dataclass(frozen=True)
class AgentSpec:
    """Which agent to run, and how. It has no place for variables: the agent gets those of the worker."""

    name: str
    """An agent, such as `claude`, or a definition that the machines have."""
    _: KW_ONLY
    cwd: str = "."
    """A path on the machine. A relative one begins at the worker's working directory."""
    model: str | None = None
    effort: str | None = None
    instructions: str | None = None
    approve: Approve | None = None
    """Without a policy, each request waits for an answer."""
    command: list[str] | None = None
    account: str | None = None
    trust: bool = False
    worktree: bool = False
    base: str | None = None
    retry: int | None = None
    on_limit: OnLimit | None = None
    output_schema: dict[str, Any] | None = None
    """A JSON Schema for each answer. It and the three caps below hold for each prompt by itself."""
    max_tokens: int | None = None
    max_cost_usd: float | None = None
    deadline_ms: int | None = None
    queue: str | None = None
    """The shared queue of the machines to run on. By default it is the workflow's own."""
    heartbeat_seconds: float = 30
    """A machine that is silent for this long is away."""
    lost_after_seconds: float = 900
    """A machine that stays away for this long is lost."""

    def __post_init__(self) -> None:
        for name, value, kind in (("approve", self.approve, Approve), ("on_limit", self.on_limit, OnLimit)):
            if value is not None and value not in get_args(kind):
                raise ValueError(f"{name} is {value!r}, and must be one of {', '.join(get_args(kind))}")


@dataclass(frozen=True)
class Prompt:
    text: str
    _: KW_ONLY
    output_schema: dict[str, Any] | None = None
    """Replaces the agent's schema for this answer."""
    id: str | None = None
    """For `SessionWorkflow.send`: a prompt that is sent again with the same id runs once."""


@dataclass(frozen=True)
class Machine:
    id: str
    """The identity of its store, and of this copy of that store."""
    name: str
    """Its worker's name, which is by default the host's."""

    @property
    def queue(self) -> str:
        return f"supermux-machine-{self.id}"


@dataclass(frozen=True)
class Failure:
    code: str
    """One of supermux's error codes, or `machine_lost`."""
    message: str


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How one prompt has ended."""

    state: Literal["completed", "failed", "cancelled", "interrupted", "lost"]
    """`lost` means that the machine has stopped answering, and may still be working."""
    session_id: str
    machine: Machine | None = None
    key: str | None = None
    task_id: str | None = None
    text: str = ""
    truncated: bool = False
    """`text` is only the beginning of the answer, or empty if that is structured. `whole_answer` fetches it."""
    structured: bool = False
    """The answer is JSON that fits the output schema."""
    error: Failure | None = None

    def result(self) -> Any:
        """The whole answer of a completed task: its text, or its value if it has a schema.

        Anything else raises an `ApplicationError`, whose `type` is the error's code or `answer_truncated`.
        """
        if self.error:
            raise refusal(self.error.code, self.error.message, self)
        if self.truncated:
            message = f"the answer of task {self.task_id} is too long for history; `whole_answer` fetches it"
            raise refusal("answer_truncated", message, self)
        return json.loads(self.text) if self.structured else self.text


@dataclass(frozen=True, kw_only=True)
class Request:
    """A permission request or a question. `whole_request` adds the tool call's input and diffs."""

    id: str
    kind: str
    machine: Machine
    session_id: str
    message: str
    tool: str | None = None
    actions: list[dict[str, Any]] = field(default_factory=list)
    grants: list[dict[str, Any]] = field(default_factory=list)
    questions: list[dict[str, Any]] = field(default_factory=list)
    truncated: bool = False
    """Something is left out, such as a diff or an argument. Read the whole request before you allow it."""


@dataclass(frozen=True)
class Response:
    request_id: str
    answer: bool | dict[str, Any]
    """`True` allows this one operation and `False` denies it. A dictionary is an `Answer` of the protocol."""


@dataclass(frozen=True, kw_only=True)
class SessionStatus:
    session_id: str
    step: Literal["placing", "submitting", "running", "idle", "lost"]
    machine: Machine | None
    key: str | None
    task_id: str | None
    away_since: float | None
    """When its machine was found to be silent, in Unix seconds."""
    held: str | None
    """Why its task is paused or parked."""
