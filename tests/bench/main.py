"""The benchmark. Run it through tests/benchmark, which builds, installs and isolates."""

import argparse
import os
import resource
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable

from fleet import fleet
from load import latency, load
from measure import *
from overhead import claude, codex, opencode
from recording import record
from remote import ssh
from screens import screens
from tools import PYTHON_AGENT, RUST_AGENT, Acpx, BarePipe, SandboxAgent, Supermux, Tool, scratch, stream_prompt

CHUNKS = 100_000


def peers(options: Options) -> list[type[Tool]]:
    return [SandboxAgent, Acpx] if options.peers else []


def tools(options: Options) -> list[type[Tool]]:
    return [Supermux, *peers(options)]


def one_burst(count: int, make: Callable[[], Tool], *flags: str) -> tuple[float, int]:
    with make() as tool:
        taken, output = tool.stream(stream_prompt(count), *flags)
        if isinstance(tool, Supermux):
            assert tool.streamed_text("s") == chunks_text(count), "supermux did not store every chunk"
            assert distinct_chunks(output) == count, "supermux did not print every chunk"
        return taken, distinct_chunks(output)


def burst(options: Options) -> None:
    """100,000 chunks, from the agent to the command's output"""
    count = options.scaled(CHUNKS)

    def show(name: str, results: Iterable[tuple[float, int]], floor: float) -> None:
        taken, delivered = (statistics.median(column) for column in zip(*results))
        row(name, f"{taken:7.3f} s {taken / floor:6.2f}x the bare pipe, {1 - delivered / count:.0%} dropped")

    for label, agent in (("", PYTHON_AGENT), (", Rust agent", RUST_AGENT)):
        variants: dict[str, Callable[[], tuple[float, int]]] = {
            "bare pipe": lambda: one_burst(count, lambda: BarePipe(agent)),
            "supermux": lambda: one_burst(count, lambda: Supermux(agent)),
            "supermux --json": lambda: one_burst(count, lambda: Supermux(agent), "--json"),
        }
        # In turns, so that a change in the machine's speed hits all alike.
        results = list(zip(*([each() for each in variants.values()] for _ in range(options.scaled(7)))))
        floor = statistics.median(taken for taken, _ in results[0])
        for name, each in zip(variants, results):
            show(name + label, each, floor)
        for peer in peers(options) if agent is PYTHON_AGENT else []:
            show(peer.name, [one_burst(count, peer) for _ in range(1 if peer is Acpx else 7)], floor)


def prompt(options: Options) -> None:
    """One prompt on a warm session, the whole command"""
    runs = options.scaled(300)
    row("supermux --version", f"{median_seconds(runs, lambda: run('supermux', '--version')) * 1000:7.1f} ms")
    ours = None
    for make in tools(options):
        with make() as tool:
            taken = median_seconds(7 if make is Acpx else runs, lambda: tool.ask("hello"))
        ours = ours or taken
        row(tool.name, f"{taken * 1000:7.1f} ms, supermux takes {ours / taken:.3f} of that")


def memory(options: Options) -> None:
    """Anonymous memory of the process that holds one agent"""

    def show(name: str, fresh: int, used: int, frames: int) -> None:
        row(name, f"{fresh:7} KiB, {used} KiB after {frames:,} frames")

    root, many = scratch(), options.scaled(1_000_000)
    os.mkfifo(root / "frames")
    command = ["bare_host", f"{root}/keeper", f"echo $PPID; cat {root}/frames; sleep inf", "supermux-keeper"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as host:
        assert host.stdout
        keeper = int(host.stdout.readline())
        fresh = anonymous_kib(keeper)
        with subprocess.Popen(f"yes {'x' * 180} | head -n {many} >{root}/frames", shell=True):
            for _ in range(many):
                host.stdout.readline()
        show("supermux-keeper", fresh, anonymous_kib(keeper), many)
        os.kill(keeper, signal.SIGTERM)

    for make, name, frames in [(Supermux, "supermux __core-keeper", many), (Acpx, "acpx", many // 10)]:
        if make in tools(options):
            with make() as tool:
                holder = tool.holder()
                fresh = anonymous_kib(holder)
                tool.stream(stream_prompt(frames))
                show(name, fresh, anonymous_kib(holder), frames)


def kill(options: Options) -> None:
    """kill -9 of the owner, with one prompt running and one waiting"""
    for make in tools(options):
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


def restart_seconds(tool: Tool) -> float:
    def one() -> float:
        owner = tool.owner()
        os.kill(owner, signal.SIGKILL)
        wait_until("the coordinator is gone", lambda: not is_alive(owner))
        return seconds(tool.restart)

    return statistics.median(one() for _ in range(7))


def sessions(options: Options) -> None:
    """Live sessions on one coordinator, under a soft limit of 1,024 open files"""
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    for count in map(options.scaled, (100, 1000)):
        with Supermux(RUST_AGENT) as tool:
            opening = seconds(lambda: tool.open_many(count - 1))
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


def growth(options: Options) -> None:
    """Ten times the work: time, the coordinator's peak memory, and a restart on that history"""

    def show(name: str, work: Callable[[Supermux], object]) -> None:
        with Supermux() as tool:
            taken, peak = seconds(lambda: work(tool)), peak_mib(tool.owner())
            row(name, f"{taken:7.2f} s {peak:4.0f} MiB, restart {restart_seconds(tool) * 1000:.0f} ms")

    show("nothing", lambda _: None)
    for count in map(options.scaled, (CHUNKS, 10 * CHUNKS)):
        show(f"{count:,} chunks", lambda tool: tool.stream(stream_prompt(count)))
    for count in map(options.scaled, (1000, 10_000)):
        show(f"{count:,} tasks", lambda tool: [tool.ask("hello") for _ in range(count)])


def fanout(options: Options) -> None:
    """Detached tasks, four at a time: time until all have ended, and the coordinator's peak memory"""
    for flags in (["--close"], []):
        for count in map(options.scaled, (100, 1000)):
            with Supermux(RUST_AGENT) as tool:
                gate, start = tool.root / "gate", time.monotonic()
                submit = ["run", "acp", "--command", tool.agent, "--group", "g", "--max-parallel", "4", "--detach"]
                for _ in range(count):
                    run("supermux", *submit, *flags, f"[[gate {gate}]]")
                gate.touch()
                assert len(tool.lines("wait", "--group", "g")) == count
                taken = time.monotonic() - start
                row(f"{count:,} tasks {' '.join(flags)}", f"{taken:7.2f} s {peak_mib(tool.owner()):4.0f} MiB")


def frame(options: Options) -> None:
    """The coordinator's memory for one 4 MB frame of small JSON objects"""
    count = options.scaled(500_000)
    with Supermux() as tool:
        owner = tool.owner()
        idle = resident_mib(owner)
        taken = seconds(lambda: tool.ask(f"objects {count}"))
        peak, after = peak_mib(owner), resident_mib(owner)
        assert any(event["kind"] == "tool-call" for event in tool.lines("events", "s")), "supermux lost the frame"
    row(f"{count:,} objects", f"{peak - idle:7.0f} MiB over idle at the peak, in {taken:.2f} s")
    row("afterwards", f"{after - idle:7.0f} MiB over idle, which is {idle:.0f} MiB")


def size(_options: Options) -> None:
    """The size of the program"""
    program = shutil.which("supermux")
    assert program, "supermux was not built"
    row("supermux", f"{os.path.getsize(program) / 1e6:7.1f} MB")


ALL = (burst, prompt, memory, kill, sessions, growth, fanout, load, latency, claude, codex, opencode, frame, record, screens, ssh, fleet, size)
PARTS = {part.__name__: part for part in ALL}

parser = argparse.ArgumentParser(
    "tests/benchmark",
    epilog="parts:\n" + "\n".join(f"  {name:<10}{part.__doc__}" for name, part in PARTS.items()),
    formatter_class=argparse.RawDescriptionHelpFormatter,
)
parser.add_argument("--no-peers", action="store_true", help="neither install nor run acpx and sandbox-agent")
parser.add_argument("--quick", action="store_true", help="a tenth of each size, only to see that a part works")
parser.add_argument("--print-needs", action="store_true", help=argparse.SUPPRESS)
parser.add_argument("parts", nargs="*", metavar="PART")
arguments = parser.parse_intermixed_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")
chosen = [PARTS[name] for name in arguments.parts or PARTS]
with_peers = not arguments.no_peers and any(part in (burst, prompt, memory, kill) for part in chosen)
with_agents = any(part in (claude, codex, opencode) for part in chosen)

if arguments.print_needs:
    print("peers" if with_peers else "", "agents" if with_agents else "", "temporal" if fleet in chosen else "")
else:
    if arguments.quick:
        print("At a tenth of each size: these figures are not the benchmark's.")
    for part in chosen:
        print(part.__doc__, flush=True)
        part(Options(peers=with_peers, quick=arguments.quick))
