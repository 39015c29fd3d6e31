"""Runs every block of docs/temporal.md, in a namespace of its own, with fakes as Claude Code and Codex."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from cluster import PROGRAM, PYTHONPATH, spawn, until

PAGE = Path(__file__).parents[4] / "docs/temporal.md"
RULES = [
    ("Why does the build fail?", "[[say A test fails.]]"),
    ("Fix it", "[[shell touch fixed]]"),
    ("Sum up", "[[say One check]]"),
]
RUN_WITH_AWAIT = """
import ast, asyncio, sys
asyncio.run(eval(compile(sys.stdin.read(), "temporal.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)))
"""


def readers_machine(home):
    (work := home / "work").mkdir(parents=True)
    for agent in ("claude", "codex"):
        (home / agent).write_text(f'#!/bin/sh\nexec {Path(PROGRAM).with_name("fake-agent")} {agent} "$@"\n')
        (home / agent).chmod(0o755)
    for git in ("init -q", "-c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first"):
        subprocess.run(["git", *git.split()], cwd=work, check=True)
    variables = {
        "HOME": str(home),
        "PATH": f"{home}:{os.environ['PATH']}",
        "PYTHONPATH": PYTHONPATH,
        "FAKE_AGENT_RULES": json.dumps(RULES),
        "TEMPORAL_ADDRESS": "localhost:7233",
        "TEMPORAL_NAMESPACE": "manual",
    }
    return {"cwd": work, "env": {**os.environ, **variables}}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


async def test_the_examples_work(temporal, root):
    home = root / "reader"
    machine, code, commands = readers_machine(home), "", []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE):
        if language == "sh":
            commands.append(block.replace("python -m", "exec python -m"))
        elif file := re.match(r"# (\w+\.py)\n", block):
            (machine["cwd"] / file[1]).write_text(block)
        else:
            assert language == "python"
            code += block

    logs = [home / f"worker-{number}.log" for number in range(len(commands))]
    workers = [spawn(["sh", "-ec", command], log, **machine) for command, log in zip(commands, logs, strict=True)]
    try:
        await until(lambda: all("serves" in log.read_text() for log in logs) or any(it.poll() for it in workers))
        assert [worker.poll() for worker in workers] == [None, None], [log.read_text() for log in logs]
        printed = run(sys.executable, "-c", RUN_WITH_AWAIT, input=code, **machine)
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
        for options in ([], [f"--state-dir={home / 'reviews'}"]):
            run(PROGRAM, "close", "--shutdown", *options, **machine)
    expected = re.findall(r"# Prints: (.*)", code)
    assert len(expected) == 4
    assert [text for text in expected if text not in printed] == []
    assert (machine["cwd"] / "fixed").exists()
