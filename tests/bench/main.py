"""The benchmark. Run it through tests/benchmark, which builds, installs and isolates."""

import argparse
import os
import resource
import signal
import statistics
import subprocess
import time

from measure import *
from tools import PYTHON_AGENT, RUST_AGENT, Acpx, BarePipe, SandboxAgent, Supermux, scratch

CHUNKS = 100_000


def stream_prompt(count):
    return f"stream {count} [[stream {count}]]"  # One half for each agent.


def row(name, text):
    print(f"  {name:<34}{text}", flush=True)


def one_burst(make, *flags):
    with make() as tool:
        taken, output = tool.stream(stream_prompt(CHUNKS), *flags)
        if isinstance(tool, Supermux):
            stored = [event for event in tool.lines("events", "s") if event["kind"] == "assistant-delta"]
            assert len(stored) >= CHUNKS and distinct_chunks(output) == CHUNKS, "supermux lost chunks"
        return taken, distinct_chunks(output)


def burst(peers):
    """100,000 chunks, from the agent to the command's output"""

    def show(name, results, floor):
        taken, delivered = (statistics.median(column) for column in zip(*results))
        row(name, f"{taken:7.3f} s {taken / floor:6.1f}x the bare pipe, {1 - delivered / CHUNKS:.0%} dropped")

    for label, agent in (("", PYTHON_AGENT), (", Rust agent", RUST_AGENT)):
        ways = {
            "bare pipe": lambda: one_burst(lambda: BarePipe(agent)),
            "supermux": lambda: one_burst(lambda: Supermux(agent)),
            "supermux --json": lambda: one_burst(lambda: Supermux(agent), "--json"),
        }
        # In turns, so that a change in the machine's speed hits all alike.
        results = list(zip(*([way() for way in ways.values()] for _ in range(7))))
        floor = statistics.median(taken for taken, _ in results[0])
        for name, each in zip(ways, results):
            show(name + label, each, floor)
        for peer in peers if agent is PYTHON_AGENT else []:
            show(peer.name, [one_burst(peer) for _ in range(1 if peer is Acpx else 7)], floor)


def prompt(peers):
    """One prompt on a warm session, the whole command"""
    row("supermux --version", f"{median_seconds(300, lambda: run('supermux', '--version')) * 1000:7.1f} ms")
    ours = None
    for make in [Supermux, *peers]:
        with make() as tool:
            taken = median_seconds(7 if make is Acpx else 300, lambda: tool.ask("hello"))
        ours = ours or taken
        row(tool.name, f"{taken * 1000:7.1f} ms, supermux takes {ours / taken:.3f} of that")


def memory(peers):
    """Anonymous memory of the process that holds one agent"""

    def show(name, fresh, used, frames):
        row(name, f"{fresh:7} KiB, {used} KiB after {frames:,} frames")

    root = scratch()
    os.mkfifo(root / "frames")
    command = ["bare_host", root / "keeper", f"echo $PPID; cat {root}/frames; sleep inf", "supermux-keeper"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as host:
        keeper = int(host.stdout.readline())
        fresh = anonymous_kib(keeper)
        with subprocess.Popen(f"yes {'x' * 180} | head -n 1000000 >{root}/frames", shell=True):
            for _ in range(1_000_000):
                host.stdout.readline()
        show("supermux-keeper", fresh, anonymous_kib(keeper), 1_000_000)
        os.kill(keeper, signal.SIGTERM)

    for make, name, frames in [(Supermux, "supermux __core-keeper", 1_000_000), (Acpx, "acpx", CHUNKS)]:
        if make in [Supermux, *peers]:
            with make() as tool:
                holder = tool.holder()
                fresh = anonymous_kib(holder)
                tool.stream(stream_prompt(frames))
                show(name, fresh, anonymous_kib(holder), frames)


def kill(peers):
    """kill -9 of the owner, with one prompt running and one waiting"""
    for make in [Supermux, *peers]:
        with make() as tool:
            agent, owner = tool.agent_pid(), tool.owner()
            clients = [tool.ask_unawaited("drip 800")]
            wait_until("the turn runs", lambda: "began drip 800" in tool.agent_log())
            clients.append(tool.ask_unawaited("drip 2"))
            time.sleep(4)  # Not every tool can say that it has taken a prompt.
            for pid in [*(client.pid for client in clients), owner]:
                os.kill(pid, signal.SIGKILL)
            tool.restart()
            wait_until("the agent works on or dies", lambda: not is_alive(agent) or "ended drip 2" in tool.agent_log())
            fate = lambda text: "finished" if f"{agent} ended {text}" in tool.agent_log() else "lost"
            row(tool.name, f"running prompt {fate('drip 800')}, waiting prompt {fate('drip 2')}")


def restart_seconds(tool):
    def one():
        owner = tool.owner()
        os.kill(owner, signal.SIGKILL)
        wait_until("the coordinator is gone", lambda: not is_alive(owner))
        return seconds(tool.restart)

    return statistics.median(one() for _ in range(7))


def sessions(_peers):
    """Live sessions on one coordinator, under a soft limit of 1,024 open files"""
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    for count in (100, 1000):
        with Supermux(RUST_AGENT) as tool:
            opening = seconds(lambda: [tool.open(f"s{index}") for index in range(1, count)])
            live = [session for session in tool.lines("ls") if is_alive(session["agentPid"])]
            assert len(live) == count
            owner = tool.owner()
            row(f"{count:,}: one after another", f"{opening:7.2f} s, coordinator at most {peak_mib(owner):.0f} MiB resident")
            ours = [owner, *(session["keeperPid"] for session in live)]
            time.sleep(15)  # The coordinator's spare threads end after 10 s.
            before = switches(ours)
            time.sleep(10)
            woken = sum(after - before.get(thread, 0) for thread, after in switches(ours).items())
            row(f"{count:,}: idle for 10 s", f"{woken:7} wake-ups of the coordinator and the keepers")
            restart = restart_seconds(tool)
            row(f"{count:,}: restart after kill -9", f"{restart:7.3f} s, at most {peak_mib(tool.owner()):.0f} MiB resident")
            row(f"{count:,}: shut down", f"{seconds(tool.close):7.2f} s")


def growth(_peers):
    """Ten times the work: time, the coordinator's peak memory, and a restart on that history"""

    def show(name, work):
        with Supermux() as tool:
            taken, peak = seconds(lambda: work(tool)), peak_mib(tool.owner())
            row(name, f"{taken:7.2f} s {peak:4.0f} MiB, restart {restart_seconds(tool) * 1000:.0f} ms")

    show("nothing", lambda _: None)
    for count in (CHUNKS, 10 * CHUNKS):
        show(f"{count:,} chunks", lambda tool: tool.stream(stream_prompt(count)))
    for count in (1000, 10_000):
        show(f"{count:,} tasks", lambda tool: [tool.ask("hello") for _ in range(count)])


PARTS = {part.__name__: part for part in (burst, prompt, memory, kill, sessions, growth)}

parser = argparse.ArgumentParser("tests/benchmark")
parser.add_argument("--no-peers", action="store_true")
parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")
for part in map(PARTS.get, arguments.parts or PARTS):
    print(part.__doc__, flush=True)
    part([] if arguments.no_peers else [SandboxAgent, Acpx])
