"""The bounds that keep each payload under Temporal's 2 MiB, and the commands of one workflow task under its 4 MiB."""

import json
from dataclasses import asdict

from ._types import AgentSpec, Prompt, refusal

KIB = 1024

MAX_SPEC_BYTES = 64 * KIB
MAX_PROMPT_BYTES = 256 * KIB
MAX_PROMPT_ID_BYTES = 128
MAX_RESPONSE_BYTES = 64 * KIB
MAX_QUEUED_BYTES = 512 * KIB
"""All the prompts that a ready workflow holds."""
MAX_SESSION_QUEUE = 100
MAX_BATCH_PROMPTS = 1000
MAX_PARALLEL = 500
MAX_SUBMITTING_BYTES = 2048 * KIB
"""The copies of the spec that a batch may send in one workflow task."""

MAX_ANSWER_BYTES = 32 * KIB
MAX_KEPT_ANSWER_BYTES = 512 * KIB
"""All the answers that a ready workflow holds."""
MAX_KEPT_OUTCOMES = 500
MAX_ERROR_BYTES = 300
MAX_MESSAGE_BYTES = 2 * KIB
MAX_REQUEST_BYTES = 6 * KIB
MAX_REQUESTS_OF_TASK = 8
MAX_LISTED_REQUESTS = 200
MAX_PAGE_BYTES = 200 * KIB

MAX_SECONDS = 365 * 86400


def size(value: object) -> int:
    """Its bytes in a payload, where one character can take twelve."""
    return len(json.dumps(value, separators=(",", ":"), default=asdict))


def cut(text: str, limit: int) -> str:
    """A beginning of the text that takes at most `limit` bytes in a payload."""
    text = text[:limit]
    while (taken := size(text) - len('""')) > limit:
        text = text[: len(text) * limit // taken]
    return text


def check_size(what: str, value: object, limit: int) -> None:
    if (taken := size(value)) > limit:
        raise refusal("invalid_input", f"{what} takes {taken:,} bytes as JSON, and the limit is {limit:,}")


def check_range(what: str, value: float, least: int, most: int) -> None:
    if not least <= value <= most:
        raise refusal("invalid_input", f"{what} is {value:,}, and must be from {least:,} to {most:,}")


def check_spec(agent: AgentSpec) -> None:
    check_size("the agent's spec", agent, MAX_SPEC_BYTES)
    check_range("heartbeat_seconds", agent.heartbeat_seconds, 1, 3600)
    check_range("lost_after_seconds", agent.lost_after_seconds, 1, MAX_SECONDS)
    check_size("the queue's name", agent.queue, 200)


def check_prompt(prompt: Prompt) -> None:
    check_size("a prompt's id", prompt.id, MAX_PROMPT_ID_BYTES)
    check_size("a prompt", prompt, MAX_PROMPT_BYTES)
