"""Agent definitions and session options, and how they go over the wire."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from ._routes import Route
from ._serving import Toolbox
from ._tool import Tool
from .protocol import InlineDefinition, McpServer, NewSessionKeywords

# The server of the tools that are given to a session itself. Those of a definition are on one of its name.
OWN_SERVER = "tools"


class AgentOptions(NewSessionKeywords, total=False):
    cwd: str | os.PathLike[str]
    """The working directory. A session's is this process's by default; on another machine it must be given."""
    model: str
    """The model, as the agent names it."""
    effort: str
    """The reasoning effort, as the agent names it."""
    instructions: str
    """Added to the agent's own system prompt."""
    tools: Sequence[Tool[..., Any]]
    """Functions of this process that the agent can call."""


class SessionOptions(AgentOptions, total=False):
    env: Mapping[str, str]
    """The agent's variables, in place of this process's."""


class Agent:
    """A role for an agent: its instructions, its tools, and whom it can delegate to."""

    def __init__(
        self,
        name: str,
        harness: "str | Agent",
        *,
        description: str = "",
        subagents: "Mapping[str, str | Agent] | None" = None,
        approves_for_subagents: bool = False,
        **options: Unpack[AgentOptions],
    ) -> None:
        """`harness` is the agent that runs it, such as `claude`, or a definition whose options it begins with."""
        self.name = name
        self.harness: str = harness if isinstance(harness, str) else harness.harness
        self.options: AgentOptions = options if isinstance(harness, str) else harness.options | options
        self.description = description
        self.subagents = dict(subagents or {})
        self.approves_for_subagents = approves_for_subagents


def camel_case(options: Mapping[str, Any]) -> dict[str, Any]:
    words = ((name.split("_"), value) for name, value in options.items() if value is not None)
    return {first + "".join(map(str.title, rest)): value for (first, *rest), value in words}


def new_session(target: str | Agent, options: Mapping[str, Any], route: Route) -> dict[str, Any]:
    definitions = {name: _inline(member, route) for name, member in _team(target, {}).items()}
    own = {**options, "env": None, "cwd": route.directory(options.get("cwd"))}
    return {**_wire(own, OWN_SERVER, route), "agent": _name_of(target), "definitions": definitions}


def toolbox(target: str | Agent | None, tools: Sequence[Tool[..., Any]] | None) -> Toolbox:
    servers = {name: member.options.get("tools") for name, member in _team(target, {}).items()} | {OWN_SERVER: tools}
    return {name: tools for name, tools in servers.items() if tools}


def own_servers(target: str | Agent | None, tools: Sequence[Tool[..., Any]] | None) -> list[McpServer]:
    """The servers of the session itself. Those of its children stay as they were when it was created."""
    of_definition = _server(target.name, target.options.get("tools")) if isinstance(target, Agent) else []
    return of_definition + _server(OWN_SERVER, tools)


def _name_of(target: str | Agent) -> str:
    return target if isinstance(target, str) else target.name


def _team(target: str | Agent | None, members: dict[str, Agent]) -> dict[str, Agent]:
    if not isinstance(target, Agent) or members.get(target.name) is target:
        return members
    if target.name in members:
        raise ValueError(f"two different definitions are named {target.name}")
    if target.name == OWN_SERVER:
        raise ValueError(f"a definition cannot be named {OWN_SERVER}")
    members[target.name] = target
    for child in target.subagents.values():
        _team(child, members)
    return members


def _inline(agent: Agent, route: Route) -> InlineDefinition:
    session: Any = {**_wire(agent.options, agent.name, route), "agent": agent.harness}
    return {
        "description": agent.description,
        "approvesForSubagents": agent.approves_for_subagents,
        "subagents": {key: _name_of(child) for key, child in agent.subagents.items()},
        "session": session,
    }


def _server(name: str, tools: Sequence[Tool[..., Any]] | None) -> list[McpServer]:
    return [{"name": name, "tools": [tool.spec for tool in tools]}] if tools else []


def _wire(options: Mapping[str, Any], server_name: str, route: Route) -> dict[str, Any]:
    fields = camel_case(options)
    chosen = camel_case({"model": fields.pop("model", None), "reasoning_effort": fields.pop("effort", None)})
    context = dict(fields.get("context", {}))
    if "instructions" in fields:
        context["instructions"] = [*context.get("instructions", []), fields.pop("instructions")]
    context["mcpServers"] = [*context.get("mcpServers", []), *_server(server_name, fields.pop("tools", None))]
    if "cwd" in fields:
        fields["cwd"] = route.directory(fields["cwd"])
    return {**fields, "context": context, "configuration": chosen | fields.get("configuration", {})}
