"""Clocks, and what /proc says of a process."""

import re
import socket
import statistics
import subprocess
import time
from pathlib import Path

CHUNK = re.compile(rb"c\d{7} ")


def run(*command, stdout=subprocess.PIPE):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE)
    if done.returncode != 0:
        raise SystemExit(f"{command} exited with {done.returncode}: {done.stderr.decode()}")
    return done.stdout


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_seconds(runs, work):
    return statistics.median(seconds(work) for _ in range(runs))


def wait_until(what, holds):
    deadline = time.monotonic() + 120
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit(f"timed out: {what}")
        time.sleep(0.005)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def distinct_chunks(output):
    return len(set(CHUNK.findall(output)))


def field(path, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path(path).read_text(), re.MULTILINE)[1])


def anonymous_kib(pid):
    return field(f"/proc/{pid}/smaps_rollup", "Anonymous")


def resident_mib(pid):
    return field(f"/proc/{pid}/status", "VmRSS") / 1024


def peak_mib(pid):
    return field(f"/proc/{pid}/status", "VmHWM") / 1024


def parent(pid):
    return field(f"/proc/{pid}/status", "PPid")


def is_alive(pid):
    return Path(f"/proc/{pid}").exists()


def switches(pids):
    """How often each thread of those processes has gone to sleep."""
    threads = (thread for pid in pids for thread in Path(f"/proc/{pid}/task").iterdir())
    return {thread.name: field(thread / "status", "voluntary_ctxt_switches") for thread in threads}
