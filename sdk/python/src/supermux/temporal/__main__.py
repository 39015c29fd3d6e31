"""The command `python -m supermux.temporal worker`."""

import argparse
import asyncio
import importlib
import logging
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from temporalio.client import Client
from temporalio.envconfig import ClientConfig

from .._error import SupermuxError
from ._types import DEFAULT_QUEUE
from ._worker import DEFAULT_SLOTS, logger, run_worker

DEFAULT_ADDRESS = "localhost:7233"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m supermux.temporal")
    worker = parser.add_subparsers(dest="command", required=True).add_parser(
        "worker",
        help="run agents on this machine for Temporal workflows",
        description="Runs agents for Temporal workflows. Whoever can start one on the queue can run programs here.",
        epilog=f"The server is at $TEMPORAL_ADDRESS, or else {DEFAULT_ADDRESS}. $TEMPORAL_NAMESPACE, $TEMPORAL_API_KEY,"
        " $TEMPORAL_TLS and $TEMPORAL_PROFILE work as they do for the `temporal` command.",
    )
    worker.add_argument("--queue", default=DEFAULT_QUEUE, help="the fleet's shared queue (%(default)s)")
    worker.add_argument("--slots", type=int, default=DEFAULT_SLOTS, help="how many prompts run at once (%(default)s)")
    worker.add_argument("--state-dir", metavar="DIR", help="the state directory (that of the `supermux` command)")
    worker.add_argument("--name", help="this machine's name in outcomes (the host's name)")
    worker.add_argument(
        "--include",
        metavar="MODULE:NAME",
        type=load,
        action="append",
        default=[],
        help="also serve this workflow class or activity function of yours; repeatable",
    )
    return parser.parse_args()


def load(path: str) -> Callable[..., Any]:
    module, _, name = path.partition(":")
    if not module or not name:
        raise argparse.ArgumentTypeError(f"{path!r} is not of the form MODULE:NAME")
    try:
        found: Callable[..., Any] = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return found


async def connect_patiently() -> Client:
    """A machine may come up before the server does."""
    config = ClientConfig.load_client_connect_config()
    config.setdefault("target_host", DEFAULT_ADDRESS)
    pause = 0.25
    while True:
        try:
            return await Client.connect(**config)
        except RuntimeError as error:
            logger.warning("Waiting for Temporal at %s: %s", config["target_host"], error)
        await asyncio.sleep(pause := min(2 * pause, 10))


async def serve(arguments: argparse.Namespace) -> None:
    this = asyncio.current_task()
    assert this
    for stop in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(stop, this.cancel)
    with suppress(asyncio.CancelledError):
        await run_worker(
            await connect_patiently(),
            queue=arguments.queue,
            slots=arguments.slots,
            state_dir=arguments.state_dir,
            name=arguments.name,
            workflows=[it for it in arguments.include if isinstance(it, type)],
            activities=[it for it in arguments.include if not isinstance(it, type)],
        )


def main() -> None:
    arguments = parse_arguments()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logger.setLevel(logging.INFO)
    try:
        asyncio.run(serve(arguments))
    except (SupermuxError, OSError, RuntimeError, TypeError, ValueError) as error:
        sys.exit(f"supermux.temporal: {error}")


if __name__ == "__main__":
    main()
