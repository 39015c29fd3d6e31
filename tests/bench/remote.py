"""The part that times a prompt through a real ssh, beside the login alone."""

import os
import shlex
import shutil
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

from measure import Options, is_listening, row, run, seconds, wait_until
from tools import Supermux

PORT = 2222


def ssh(options: Options) -> None:
    """One prompt on a warm session of another machine, the whole command"""
    with Supermux() as tool:
        program, folder = shutil.which("supermux"), tool.root / "ssh"
        assert program, "supermux was not built"
        (programs := tool.root / "home/.cargo/bin").mkdir(parents=True)
        (programs / "supermux").symlink_to(program)
        start = [str(Path(__file__).parents[1] / "sshd"), str(folder), str(PORT)]
        with subprocess.Popen(start, stderr=subprocess.DEVNULL) as sshd:
            wait_until("sshd listens", lambda: is_listening(PORT))
            command = ["ssh", "-F", f"{folder}/ssh_config"]
            compare("a new login", command, options)
            shared = [*command, "-o", f"ControlPath={folder}/shared"]
            with subprocess.Popen([*shared, "-MN", "box"], stderr=subprocess.DEVNULL) as master:
                wait_until("the connection is shared", (folder / "shared").exists)
                compare("a shared login", shared, options)
                master.terminate()
            sshd.terminate()


def compare(name: str, command: list[str], options: Options) -> None:
    os.environ["SUPERMUX_SSH"] = shlex.join(command)
    variants: list[Callable[[], bytes]] = [
        lambda: run(*command, "box", "true"),
        lambda: run("supermux", "--host", "box", "send", "s", "hello"),
    ]
    # In turns, so that a change in the machine's speed hits both alike.
    times = zip(*([seconds(each) for each in variants] for _ in range(options.scaled(50))), strict=True)
    bare, prompt = map(statistics.median, times)
    row(name, f"{prompt * 1000:7.1f} ms, {prompt / bare:.2f}x `ssh box true` ({bare * 1000:.1f} ms)")
