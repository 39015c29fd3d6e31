import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from ._callbacks import run_callback
from ._error import SupermuxError
from ._requests import RequestHandler, Requests
from ._tool import misfits
from .protocol import EVENT_KINDS, Event, Request, TaskSnapshot

if TYPE_CHECKING:
    from ._session import Session

T = TypeVar("T")


def known(events: Iterable[Event]) -> Iterator[Event]:
    """Passes over the kinds that a newer coordinator has added."""
    return (event for event in events if event["kind"] in EVENT_KINDS)


class Output:
    """What an answer must be: any type that Pydantic can check, or a JSON Schema."""

    def __init__(self, wanted: Any) -> None:
        from pydantic import TypeAdapter

        self._adapter: TypeAdapter[Any] | None = None if isinstance(wanted, dict) else TypeAdapter(wanted)
        self.schema = self._adapter.json_schema() if self._adapter else wanted

    def read(self, text: str) -> Any:
        from pydantic import ValidationError

        try:
            return self._adapter.validate_json(text) if self._adapter else json.loads(text)
        except ValidationError as error:
            raise SupermuxError("output_invalid", misfits(error)) from error


class Task(Generic[T]):
    """One prompt and what comes of it. Iterate over it for its events. Dropping it cancels nothing."""

    def __init__(self, session: "Session", id: str, output: Output | None, on_request: RequestHandler | None) -> None:
        self.id = id
        self.session = session
        self._transport, self._output, self._on_request = session._transport, output, on_request
        self._handle_requests()

    async def result(self) -> T:
        """Waits for its answer. Any other end than `completed` is a `SupermuxError`."""
        ended = await self.wait()
        if error := ended.get("error"):
            raise SupermuxError(error["code"], error["message"])
        return cast(T, self._output.read(ended["text"]) if self._output else ended["text"])

    async def wait(self) -> TaskSnapshot:
        """Waits until it has ended, in whatever way."""
        return cast(TaskSnapshot, await self._wait_for("tasks.waitAny", taskIds=[self.id]))

    async def snapshot(self) -> TaskSnapshot:
        """How it stands, with its usage, its children and the requests that it waits for."""
        return cast(TaskSnapshot, await self._transport.call("tasks.get", taskId=self.id))

    async def watch(self) -> AsyncIterator[TaskSnapshot]:
        """How it stands now, and again after changes, until it has ended."""
        yield (now := await self.snapshot())
        while "finishedAt" not in now:
            yield (now := await self._wait_for("tasks.get", taskId=self.id, afterRevision=now["revision"]))

    async def events(self, *, after: int | None = None, native: bool = False) -> AsyncIterator[Event]:
        """Its own events, stored and to come, through the one that ends it. `after` is the last `seq` seen."""
        ended = False
        while not ended:
            page = await self._wait_for("tasks.events", taskId=self.id, after=after, native=native)
            for event in known(page["events"]):
                yield event
            after, ended = page["cursor"], page["ended"]

    def __aiter__(self) -> AsyncIterator[Event]:
        return self.events()

    async def requests(self) -> AsyncIterator[Request]:
        """Each request of it and of its descendants, once, as it comes. Answer with `client.requests.respond`."""
        seen: set[str] = set()
        async for now in self.watch():
            # A queued task also waits for the requests of the task before it, which are not for its caller to decide.
            own = [request for request in now["requests"] if now["state"] != "queued" or "taskId" not in request]
            for request in own:
                if request["id"] not in seen:
                    yield request
            seen = {request["id"] for request in own}

    async def cancel(self) -> TaskSnapshot:
        """Stops it and its descendants, and waits until that is confirmed."""
        return cast(TaskSnapshot, await self._transport.call("tasks.cancel", taskId=self.id))

    async def retry(self, *, key: str | None = None) -> None:
        """Continues it if it is parked or has failed. Its prompt is not sent again."""
        was_over = "finishedAt" in await self.snapshot()
        await self._transport.call("tasks.retry", taskId=self.id, key=key, environment=self.session._environment())
        self.session._serve_tools()
        if was_over:
            self._handle_requests()

    def _handle_requests(self) -> None:
        # It gets the error of a request's handler, since the task would otherwise wait for ever.
        self._failure: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        if self._on_request:
            self._transport.spawn(self._handle_all(self._on_request))

    async def _handle_all(self, handler: RequestHandler) -> None:
        try:
            async for request in self.requests():
                self._transport.spawn(self._handle(handler, request))
        except SupermuxError as error:
            self._fail(error)

    async def _handle(self, handler: RequestHandler, request: Request) -> None:
        try:
            if (verdict := await run_callback(handler, request)) is not None:
                await Requests(self._transport).respond(request["id"], verdict)
        except Exception as error:
            # Someone else was quicker, or the agent has stopped waiting.
            if not (
                isinstance(error, SupermuxError) and error.code in ("request_expired", "invalid_approval_response")
            ):
                self._fail(error)

    def _fail(self, error: Exception) -> None:
        if not self._failure.done():
            self._failure.set_result(error)

    async def _wait_for(self, method: str, **params: Any) -> Any:
        call = asyncio.create_task(self._transport.call(method, **params))
        try:
            await asyncio.wait([call, self._failure], return_when=asyncio.FIRST_COMPLETED)
            if call.done():
                return call.result()
            raise self._failure.result()
        finally:
            call.cancel()
