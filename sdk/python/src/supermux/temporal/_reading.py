"""Fetches what history has only in part. Each page passes through a short workflow of its own."""

import json
import uuid
from typing import Literal, cast

from temporalio import workflow
from temporalio.client import Client, WorkflowFailureError

from .. import protocol
from ._link import call_briefly
from ._steps import READ, Page, Read
from ._types import DEFAULT_QUEUE, Machine, Outcome, Request, refusal

HEARTBEAT_SECONDS = 20


@workflow.defn(name="supermux.read", sandboxed=False, failure_exception_types=[TypeError])
class ReadWorkflow:
    @workflow.run
    async def run(self, read: Read) -> Page:
        return await call_briefly(read.machine, HEARTBEAT_SECONDS, READ, read, Page)


async def whole_answer(client: Client, outcome: Outcome, *, queue: str = DEFAULT_QUEUE) -> str:
    """The answer of a completed task, from its machine. That also serves a `lost` one whose machine is back."""
    if outcome.machine is None or outcome.task_id is None:
        raise refusal("task_not_found", "the outcome names no task")
    return await _read(client, queue, outcome.machine, "answer", outcome.task_id)


async def whole_request(client: Client, request: Request, *, queue: str = DEFAULT_QUEUE) -> protocol.Request:
    """The request as its machine has it, with the tool call's input and diffs."""
    return cast(protocol.Request, json.loads(await _read(client, queue, request.machine, "request", request.id)))


async def _read(client: Client, queue: str, machine: Machine, what: Literal["answer", "request"], id: str) -> str:
    text, page = "", Page("", is_last=False)
    while not page.is_last:
        read, workflow_id = Read(machine, what, id, len(text)), f"supermux-read-{uuid.uuid4()}"
        try:
            page = await client.execute_workflow(ReadWorkflow.run, read, id=workflow_id, task_queue=queue)
        except WorkflowFailureError as error:
            raise error.cause from None
        text += page.text
    return text
