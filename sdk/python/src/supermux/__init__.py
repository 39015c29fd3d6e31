"""Run coding agents that outlive the program that started them.

This is the client for asyncio. `supermux.blocking` has the same without `await`, and `supermux.protocol` the types of
events, snapshots and requests.
"""

from ._agent import Agent, AgentOptions, SessionOptions
from ._client import Client, RunOptions, connect
from ._error import SupermuxError
from ._requests import RequestHandler, Verdict
from ._session import PromptOptions, Session
from ._task import Task
from ._tool import Call, RawResult, Tool, tool

__all__ = [
    "Agent",
    "AgentOptions",
    "Call",
    "Client",
    "PromptOptions",
    "RawResult",
    "RequestHandler",
    "RunOptions",
    "Session",
    "SessionOptions",
    "SupermuxError",
    "Task",
    "Tool",
    "Verdict",
    "connect",
    "tool",
]
