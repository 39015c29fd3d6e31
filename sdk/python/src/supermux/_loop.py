"""An event loop on a thread of its own, and the adapters that make async methods block."""

import asyncio
import functools
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from ._error import SupermuxError

P = ParamSpec("P")
T = TypeVar("T")
Inner = TypeVar("Inner")


class Loop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="supermux", daemon=True)
        self._thread.start()
        self._callers = threading.Condition()
        self._caller_count = 0
        self.is_closed = False

    def wait(self, start: Callable[[], Awaitable[T]]) -> T:
        async def run() -> T:
            return await start()

        if threading.current_thread() is self._thread:
            raise RuntimeError("an async function cannot use the blocking client; make it a plain function")
        with self._callers:
            if self.is_closed:
                raise SupermuxError("core_closed", "the client was closed")
            self._caller_count += 1
        future = asyncio.run_coroutine_threadsafe(run(), self._loop)
        try:
            return future.result()
        finally:
            # After a KeyboardInterrupt it would otherwise go on waiting.
            future.cancel()
            with self._callers:
                self._caller_count -= 1
                self._callers.notify_all()

    def iterate(self, items: AsyncIterator[T]) -> Iterator[T]:
        while True:
            try:
                yield self.wait(items.__anext__)
            except StopAsyncIteration:
                return

    def close(self) -> None:
        """Close the client first, which ends the calls that other threads wait for."""
        with self._callers:
            if self.is_closed:
                return
            self.is_closed = True
            self._callers.wait_for(lambda: self._caller_count == 0)
        asyncio.run_coroutine_threadsafe(self._loop.shutdown_asyncgens(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Blocking(Generic[Inner]):
    def __init__(self, loop: Loop, inner: Inner) -> None:
        self._loop, self._inner = loop, inner


def waits(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(method)
    def wait(self: Blocking[Any], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._loop.wait(lambda: method(self._inner, *args, **kwargs))

    return wait


def iterates(method: Callable[Concatenate[Any, P], AsyncIterator[T]]) -> Callable[Concatenate[Any, P], Iterator[T]]:
    @functools.wraps(method)
    def iterate(self: Blocking[Any], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        return self._loop.iterate(method(self._inner, *args, **kwargs))

    return iterate
