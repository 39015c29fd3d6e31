"""The throughput of a batch on Temporal. The server, the workers and their agents all share this machine."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from measure import Options, is_listening, row, run, seconds, wait_until
from tools import scratch

SDK = Path(__file__).resolve().parents[2] / "sdk"
SLOTS = 4
# An agent, its script, and the prompts for each worker.
AGENTS = [("answers at once", "[[say done]]", 100), ("takes 1 s", "[[drip 11 100]]", 40)]


@contextmanager
def running(command: list[str], log: Path, cwd: Path) -> Iterator[subprocess.Popen[bytes]]:
    environment = {**os.environ, "PYTHONPATH": str(SDK / "python/src")}
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def worker(root: Path, queue: str) -> Iterator[None]:
    (work := root / "work").mkdir(parents=True)
    state, log = f"--state-dir={root / 'state'}", root / "worker.log"
    command = [str(SDK / ".venv/bin/python"), "-m", "supermux.temporal", "worker", state]
    with running([*command, f"--queue={queue}", f"--slots={SLOTS}"], log, work) as process:
        wait_until("the worker serves", lambda: process.poll() is not None or "serves the queue" in log.read_text())
        assert process.poll() is None, log.read_text()
        yield
    run("supermux", "coordinator", "stop", state)


def run_batch(queue: str, script: str, count: int) -> None:
    agent = {"name": "acp", "command": [shutil.which("fake-agent"), "acp"]}
    batch = json.dumps({"agent": agent, "prompts": [script] * count})
    command = ["temporal", "workflow", "execute", "--type=supermux.batch", f"--task-queue={queue}", "--output=json"]
    outcomes = json.loads(run(*command, f"--input={batch}"))["result"]
    assert [outcome["state"] for outcome in outcomes] == ["completed"] * count, outcomes


def rates(root: Path, workers: int, options: Options) -> list[float]:
    """Prompts a second, for each of the agents."""
    queue = f"of-{workers}"
    with ExitStack() as stack:
        for number in range(workers):
            stack.enter_context(worker(root / f"{queue}-{number}", queue))
        run_batch(queue, "hello", workers * SLOTS)
        sizes = [(script, workers * options.scaled(count)) for _, script, count in AGENTS]
        return [count / seconds(partial(run_batch, queue, script, count)) for script, count in sizes]


def fleet(options: Options) -> None:
    """A batch on Temporal, on one worker and on three, with four slots each"""
    root = scratch()
    server = ["temporal", "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--db-filename={root}/temporal.db"]
    with running(server, root / "temporal.log", root):
        wait_until("Temporal listens", lambda: is_listening(7233))
        on_one, on_three = rates(root, 1, options), rates(root, 3, options)
    for (name, _, _), one, three in zip(AGENTS, on_one, on_three, strict=True):
        row(f"agent {name}, 1 worker", f"{one:7.1f} prompts a second")
        row(f"agent {name}, 3 workers", f"{three:7.1f} prompts a second, {three / one:.2f}x")
