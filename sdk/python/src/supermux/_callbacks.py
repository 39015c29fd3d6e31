"""Runs the user's functions, which may be plain or async."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


async def run_callback(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A plain function gets a thread of its own. In a pool, a few that wait for a person would hold up all others."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function(*args, **kwargs))
        except Exception as error:
            # A future cannot hold `StopIteration`.
            outcome.set_exception(RuntimeError(repr(error)) if isinstance(error, StopIteration) else error)
        except BaseException as error:
            outcome.set_exception(RuntimeError(repr(error)))

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    result = await asyncio.wrap_future(outcome)
    return await result if inspect.isawaitable(result) else result
