"""The part that records a worktree after a task, beside `git status` in the same worktree."""

import statistics
from pathlib import Path

from measure import Options, row, run, seconds
from tools import RUST_AGENT, Supermux

FILES, FOLDERS, RUNS = 50_000, 500, 21


def commit_files(count: int) -> None:
    for number in range(count):
        path = Path(f"folder{number % FOLDERS}/file{number}.txt")
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"{number}\n")
    run("git", "init", "--quiet")
    run("git", "add", "--all")
    author = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0"]
    run("git", *author, "commit", "--quiet", "--message", "Begin")


def record(options: Options) -> None:
    """A one-file change in a worktree of 50,000 files"""
    with Supermux(RUST_AGENT) as tool:
        commit_files(options.scaled(FILES))
        create = ["run", "acp", "--command", tool.agent, "--id", "w", "--worktree", "--approve", "all", "hello"]
        row("creating the worktree", f"{seconds(lambda: run('supermux', *create)):7.2f} s")
        path = tool.lines("status", "w")[0]["worktree"]["path"]
        change = "[[shell date +%N >> folder0/file0.txt]]"
        work = {
            "status": lambda: run("git", "-C", path, "status"),
            "with": lambda: run("supermux", "send", "w", change),
            "without": lambda: run("supermux", "send", "plain", change),
        }
        run("supermux", *create[:4], "--id", "plain", "--approve", "all", "hello")
        # In turns, so that a change in the machine's speed hits all alike.
        rounds = [[seconds(each) for each in work.values()] for _ in range(RUNS)]
        status, with_records, without = (statistics.median(column) for column in zip(*rounds, strict=True))
        assert tool.lines("wait", "w")[0]["diffstat"]["files"] == 1
        row("git status", f"{status * 1000:7.1f} ms")
        # A task has one record before it, and one after.
        one = (with_records - without) / 2
        row("one record", f"{one * 1000:7.1f} ms, or {one / status:.2f}x git status")
