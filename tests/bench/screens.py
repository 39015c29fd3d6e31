"""The part that times what a person waits for: the dashboard's first frame, a search, and attaching."""

import os
import pty
import signal
import sqlite3
import statistics
import time
from contextlib import closing

from measure import Options, median_seconds, row, run
from tools import RUST_AGENT, Supermux

RUNS = 15
# The rows of the session `old` under another id. Running so many sessions would take minutes.
COPIES = (
    """INSERT INTO sessions (id, open, listed, agent, grouped, json) SELECT :id, open, listed, agent, grouped,
    json_set(json, '$.sessionId', :id, '$.newestTaskId', :id) FROM sessions WHERE id = 'old'""",
    "INSERT INTO runtimes (session, seq, json) SELECT :id, seq, json FROM runtimes WHERE session = 'old'",
    """INSERT INTO tasks (id, session, open, json) SELECT :id, :id, open,
    json_set(json, '$.sessionId', :id, '$.taskId', :id) FROM tasks WHERE session = 'old'""",
    "INSERT INTO prompts SELECT :id, json FROM prompts WHERE task = (SELECT id FROM tasks WHERE session = 'old')",
    "INSERT INTO answers SELECT :id, text FROM answers WHERE task = (SELECT id FROM tasks WHERE session = 'old')",
)


def seconds_until_shown(text: bytes, *arguments: str) -> float:
    began = time.perf_counter()
    pid, terminal = pty.fork()
    if pid == 0:
        command = ["sh", "-c", 'stty cols 160 rows 50; exec supermux "$@"', "sh", *arguments]
        os.execvpe(command[0], command, dict(os.environ, TERM="xterm"))
    shown = b""
    while text not in shown:
        shown += os.read(terminal, 1 << 16)
    taken = time.perf_counter() - began
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    os.close(terminal)
    return taken


def shown_after(text: bytes, *arguments: str) -> float:
    return statistics.median(seconds_until_shown(text, *arguments) for _ in range(RUNS))


def add_closed_sessions(tool: Supermux, count: int) -> None:
    prompt = f"{'a prompt of some length ' * 10}[[say {'an answer of some length ' * 40}]]"
    run("supermux", "run", "acp", "--command", tool.agent, "--id", "old", "--close", prompt)
    run("supermux", "coordinator", "stop")
    with closing(sqlite3.connect(tool.root / "home/.local/state/supermux/store.db")) as store, store:
        for statement in COPIES:
            store.executemany(statement, ({"id": f"copy{number}"} for number in range(count - 1)))


def screens(options: Options) -> None:
    """The dashboard and a search with 10,000 closed sessions and 100 live ones; attaching to a long session"""
    floor = median_seconds(100, lambda: run("supermux", "--version"))
    row("supermux --version", f"{floor * 1000:7.1f} ms")
    with Supermux(RUST_AGENT) as tool:
        add_closed_sessions(tool, options.scaled(10_000))
        tool.open_many(options.scaled(100) - 1)
        tool.ask("a rare quince")
        assert len(tool.lines("search", "quince")) == 1
        search = median_seconds(RUNS, lambda: run("supermux", "search", "quince"))
        for name, taken in [("the dashboard's list", shown_after(b"done", "dashboard")), ("a search", search)]:
            row(name, f"{taken * 1000:7.1f} ms, or {taken / floor:.1f}x --version")

    with Supermux(RUST_AGENT) as tool:
        times = []
        for count in map(options.scaled, (1000, 100_000)):
            session = f"events{count}"
            # Deltas are not merged under --all-frames, so each chunk is an event.
            run("supermux", "run", "acp", "--command", tool.agent, "--id", session, "--all-frames", "hello")
            while tool.lines("status", session)[0]["seq"] < count:
                run("supermux", "send", session, "[[stream 500]]")
            times.append(shown_after(b"idle", "attach", session))
            row(f"attach to {count:,} events", f"{times[-1] * 1000:7.1f} ms, or {times[-1] / times[0]:.2f}x the first")
