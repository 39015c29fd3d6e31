"""The keyed call that stores a prompt. A key binds the call's input, so all but the variables come from history."""

import os
from typing import Any

from .._agent import camel_case
from ._steps import Submit
from ._store import GROUP, Store


async def submit_to(store: Store, submit: Submit, metadata: object) -> str:
    """Gives the task's id."""
    prompt, options = [{"type": "text", "text": submit.prompt.text}], _send_options(submit)
    environment = await store.environment()
    if submit.is_first:
        session = {**_new_session(submit), "metadata": metadata, "environment": environment}
        receipt = await store.call("sessions.run", session=session, prompt=prompt, options=options)
    else:
        options |= {"resume": True, "environment": environment}
        receipt = await store.call("tasks.send", sessionId=submit.session_id, prompt=prompt, options=options)
    return str(receipt["taskId"])


def _new_session(submit: Submit) -> dict[str, Any]:
    agent = submit.agent
    return camel_case(
        {
            **{name: getattr(agent, name) for name in ("approve", "command", "account", "trust", "worktree", "base")},
            "id": submit.session_id,
            "agent": agent.name,
            "group": GROUP,
            "cwd": os.path.normpath(os.path.join(submit.placement.cwd, os.path.expanduser(agent.cwd))),
            "configuration": camel_case({"model": agent.model, "reasoning_effort": agent.effort}),
            "context": {"instructions": [agent.instructions] if agent.instructions else []},
        }
    )


def _send_options(submit: Submit) -> dict[str, Any]:
    agent, schema = submit.agent, submit.prompt.output_schema
    return camel_case(
        {
            **{name: getattr(agent, name) for name in ("retry", "on_limit", "max_tokens", "max_cost_usd")},
            "deadline_ms": agent.deadline_ms,
            "key": submit.key,
            "close": submit.is_last,
            "max_parallel": submit.placement.slots,
            "output_schema": agent.output_schema if schema is None else schema,
        }
    )
