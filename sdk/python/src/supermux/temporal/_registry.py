"""The open sessions of one workflow run, and where the answer to each of their requests goes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._types import AgentSpec, Machine, Request, refusal

if TYPE_CHECKING:
    from ._session import Session

REMEMBERED_REQUESTS = 200


@dataclass(frozen=True)
class Route:
    request_id: str
    machine: Machine
    heartbeat_seconds: float


class Registry:
    def __init__(self) -> None:
        self.open: dict[str, Session] = {}
        self.routes: list[Route] = []

    def remember(self, requests: list[Request], agent: AgentSpec) -> None:
        """An answer may be repeated after its request has gone, and only the machine knows if it is the same."""
        known = {route.request_id for route in self.routes}
        self.routes += [Route(it.id, it.machine, agent.heartbeat_seconds) for it in requests if it.id not in known]
        del self.routes[:-REMEMBERED_REQUESTS]

    def route(self, request_id: str) -> Route:
        for session in self.open.values():
            for request in session.requests:
                if request.id == request_id:
                    return Route(request_id, request.machine, session._agent.heartbeat_seconds)
        for route in self.routes:
            if route.request_id == request_id:
                return route
        raise refusal("request_not_found", "this workflow has no request with that id")
