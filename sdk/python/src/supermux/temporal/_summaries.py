"""Decides what of a task, a request or an error goes into history, which more people can read than the machine."""

from dataclasses import replace
from typing import Any, cast

from .. import protocol
from . import _limits as limits
from ._steps import Progress
from ._types import Failure, Machine, Outcome, Request


def progress_of(task: protocol.TaskSnapshot, machine: Machine, answer_bytes: int) -> Progress:
    if "finishedAt" in task:
        return Progress(outcome=_outcome(task, machine, answer_bytes))
    # A queued task also waits for the requests of a task before it, which is not this workflow's.
    own = [request for request in task["requests"] if task["state"] != "queued" or "taskId" not in request]
    return Progress(
        requests=[_request(request, machine) for request in own[: limits.MAX_REQUESTS_OF_TASK]],
        held=task["pause"]["reason"] if "pause" in task else task.get("parked"),
    )


def error_line(message: str) -> str:
    """Leaves out an agent's stderr and all lines but the first: a program's output can hold anything."""
    first = limits.cut(message.partition("\n")[0].partition("; its stderr")[0], limits.MAX_ERROR_BYTES)
    return first if first == message else f"{first} [...]"


def _outcome(task: protocol.TaskSnapshot, machine: Machine, answer_bytes: int) -> Outcome:
    text, error = limits.cut(task["text"], answer_bytes), task.get("error")
    truncated, has_schema = text != task["text"], "repairs" in task
    return Outcome(
        state=cast(Any, task["state"]),
        session_id=task["sessionId"],
        machine=machine,
        task_id=task["taskId"],
        text="" if truncated and has_schema else text,
        truncated=truncated,
        structured=has_schema and error is None,
        error=Failure(error["code"], error_line(error["message"])) if error else None,
    )


def _request(whole: protocol.Request, machine: Machine) -> Request:
    """A tool call's input and diffs are left out, since they hold the contents of files."""
    message = limits.cut(whole["message"], limits.MAX_MESSAGE_BYTES)
    tool = whole.get("tool") or (whole["toolCall"]["name"] if "toolCall" in whole else None)
    request = Request(
        id=whole["id"],
        kind=whole["kind"],
        machine=machine,
        session_id=whole["sessionId"],
        message=message,
        tool=tool and limits.cut(tool, limits.MAX_ERROR_BYTES),
        actions=[dict(action) for action in whole["actions"]],
        grants=[dict(grant) for grant in whole.get("grants", [])],
        questions=[dict(question) for question in whole.get("questions", [])],
        truncated=message != whole["message"] or ("toolCall" in whole and not _shows(message, whole["toolCall"])),
    )
    if limits.size(request) > limits.MAX_REQUEST_BYTES:
        return replace(request, actions=[], grants=[], questions=[], truncated=True)
    return request


def _shows(message: str, call: protocol.ToolCall) -> bool:
    """Whether someone who reads only the message knows all that they would allow."""
    given = call.get("input") or {}
    values = [value for name, value in given.items() if name != "description"] if isinstance(given, dict) else [given]
    return not call.get("diffs") and all(isinstance(value, str) and value in message for value in values)
