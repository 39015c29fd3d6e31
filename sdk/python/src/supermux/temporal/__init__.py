"""Runs agents on a fleet of machines, as Temporal workflows. docs/temporal.md is the manual.

Temporal repeats an activity after any fault. Each step here is harmless when repeated:

1. `place` picks a machine and changes nothing, so history holds the choice before any prompt exists.
2. `submit` stores the prompt on that machine, under a key that the workflow has made.
3. `wait` only reads, until the task ends or asks something.
4. `release` shuts the session down, and lets `supermux prune` have it.

`_session` takes those steps in a workflow, and `_activities` carries them out in a worker.
"""

from importlib.util import find_spec

if find_spec("temporalio") is None:
    raise ModuleNotFoundError(
        "supermux.temporal needs Temporal's SDK. Install the extra: pip install 'supermux[temporal]'", name="temporalio"
    )

from ._agent_workflow import AgentWorkflow
from ._asking import ask
from ._batch_workflow import Batch, BatchWorkflow
from ._reading import whole_answer, whole_request
from ._session import Session, SessionState
from ._session_workflow import Conversation, SessionWorkflow
from ._types import AgentSpec, Failure, Machine, Outcome, Prompt, Request, Response, SessionStatus
from ._worker import run_worker

__all__ = [
    "AgentSpec",
    "AgentWorkflow",
    "Batch",
    "BatchWorkflow",
    "Conversation",
    "Failure",
    "Machine",
    "Outcome",
    "Prompt",
    "Request",
    "Response",
    "Session",
    "SessionState",
    "SessionStatus",
    "SessionWorkflow",
    "ask",
    "run_worker",
    "whole_answer",
    "whole_request",
]
