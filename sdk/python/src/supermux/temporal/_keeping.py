"""The mark in a session's metadata that makes `supermux prune` spare it.

Pruning deletes a session's keys and answers. An open workflow may still need both.
"""

from contextlib import suppress
from typing import Any

from temporalio.client import Client, WorkflowExecutionStatus, WorkflowHandle
from temporalio.service import RPCError, RPCStatusCode

from .._error import SupermuxError
from ..protocol import SessionSnapshot
from ._store import Store

KEPT_FOR = "supermux.keptFor"
ENDED = (
    WorkflowExecutionStatus.COMPLETED,
    WorkflowExecutionStatus.FAILED,
    WorkflowExecutionStatus.CANCELED,
    WorkflowExecutionStatus.TERMINATED,
    WorkflowExecutionStatus.TIMED_OUT,
)


def mark(namespace: str, workflow_id: str) -> dict[str, str]:
    """It names no run, because `submit` must have the same input in the next one."""
    return {KEPT_FOR: _prefix(namespace) + workflow_id}


async def unmark_with_descendants(store: Store, session_id: str) -> None:
    """The sweep finds the children that a task's snapshot has no room for."""
    sessions, seen = [session_id], {session_id}
    while sessions:
        id = sessions.pop()
        await _unmark(store, await store.call("sessions.get", sessionId=id))
        for task in (await store.call("tasks.list", sessionId=id, page={"limit": 1000}))["items"]:
            children = (await store.call("tasks.get", taskId=task["taskId"])).get("children", [])
            sessions += (found := {child["sessionId"] for child in children} - seen)
            seen |= found


async def sweep(store: Store, client: Client) -> None:
    """Unmarks the sessions of workflows that ended without doing so. It shuts nothing down."""
    prefix = _prefix(client.namespace)
    is_open: dict[str, bool] = {}
    async for session in store.sessions(open_only=False):
        metadata = session.get("metadata")
        owner = metadata.get(KEPT_FOR) if isinstance(metadata, dict) else None
        if isinstance(owner, str) and owner.startswith(prefix):
            if owner not in is_open:
                is_open[owner] = await is_still_open(client.get_workflow_handle(owner.removeprefix(prefix)))
            if not is_open[owner]:
                # Someone may have deleted it meanwhile.
                with suppress(SupermuxError):
                    await _unmark(store, session)


async def is_still_open(handle: WorkflowHandle[Any, Any]) -> bool:
    try:
        return (await handle.describe()).status not in ENDED
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            return False
        raise


async def _unmark(store: Store, session: SessionSnapshot) -> None:
    if isinstance(metadata := session.get("metadata"), dict) and KEPT_FOR in metadata:
        rest = {name: value for name, value in metadata.items() if name != KEPT_FOR}
        await store.call("sessions.setMetadata", sessionId=session["sessionId"], metadata=rest)


def _prefix(namespace: str) -> str:
    return f"Temporal workflow {namespace}/"
