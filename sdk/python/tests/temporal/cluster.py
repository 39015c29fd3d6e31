"""A real Temporal server, and machines that each have a worker, a coordinator and a state directory."""

import asyncio
import inspect
import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowQueryFailedError
from temporalio.service import RPCError

import supermux
from supermux.temporal import AgentSpec, AgentWorkflow, Batch, BatchWorkflow, Conversation, SessionWorkflow

ADDRESS = ("127.0.0.1", 7233)
PROGRAM = os.environ["SUPERMUX_PROGRAM"]
SLOTS = 2
# Low, so that workflows continue as new within a test.
SUGGESTED_HISTORY = 150
WORKERS_SECRET = "a-value-that-only-workers-have"
PYTHONPATH = f"{Path(supermux.__file__).parent.parent}:{Path(__file__).parent}"
PATIENCE_SECONDS = 240


def fake(name="acp", **options):
    return AgentSpec(name, command=[str(Path(PROGRAM).with_name("fake-agent")), name], **options)


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


async def until(probe):
    """Gives the first true value of a function, which may be async."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.02
    while True:
        value = probe()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(pause := min(pause * 1.3, 0.25))


async def query(handle, *arguments):
    """A query can fail while a worker is being killed, or a workflow task is tried again."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return await handle.query(*arguments)
        except (RPCError, WorkflowQueryFailedError):
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.1)


async def status_when(handle, holds):
    """The status of the workflow's first session, once it holds."""

    async def probe():
        return next(filter(holds, await query(handle, AgentWorkflow.status)), None)

    return await until(probe)


async def first_request(handle):
    return (await until(lambda: query(handle, AgentWorkflow.requests)))[0]


async def pending(handle, activity):
    """The workflow's activities of that name which have no result yet."""
    listed = (await handle.describe()).raw_description.pending_activities
    return [it for it in listed if it.activity_type.name == f"supermux.{activity}"]


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(ADDRESS) == 0


class Server:
    def __init__(self, root):
        self.root, self.process = root, None

    async def start(self):
        assert not is_listening(), "another server has the port; run these tests with tests/fleet"
        command = ["temporal", "server", "start-dev", "--headless", "--ip", ADDRESS[0]]
        command += ["--db-filename", self.root / "temporal.db", "--namespace", "manual"]
        command += ["--dynamic-config-value", f"limit.historyCount.suggestContinueAsNew={SUGGESTED_HISTORY}"]
        # What was written outlives a kill without it, and a busy disk would stall every step.
        command += ["--sqlite-pragma", "synchronous=OFF"]
        self.process = spawn(command, self.root / "temporal.log")
        return await until(self._client)

    async def _client(self):
        assert self.process.poll() is None, (self.root / "temporal.log").read_text()
        with suppress(RuntimeError, RPCError):
            if is_listening():
                client = await Client.connect("{}:{}".format(*ADDRESS))
                await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace="default"))
                return client

    def kill(self):
        return kill(self.process)


def kill(process):
    """Gives its pid, unless it had ended by itself."""
    process.kill()
    return process.pid if process.wait() == -signal.SIGKILL else None


def spawn(command, log, mode="a", **options):
    with log.open(mode) as output:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)


class Machine:
    def __init__(self, root, name, queue):
        self.name, self.queue, self.root = name, queue, root / name
        self.state_dir, self.cwd, self.log = self.root / "state", self.root / "work", self.root / "worker.log"
        self.cwd.mkdir(parents=True)
        self.process, self._log_offset = None, 0
        self.environment = {
            **os.environ,
            "HOME": str(self.root),
            "PYTHONPATH": PYTHONPATH,
            "FAKE_AGENT_LOG": str(self.root / "agent.jsonl"),
            "ONLY_IN_WORKERS": WORKERS_SECRET,
            "TEMPORAL_ADDRESS": "{}:{}".format(*ADDRESS),
        }

    def command(self, slots=SLOTS):
        options = ["--queue", self.queue, "--slots", str(slots), "--state-dir", self.state_dir, "--name", self.name]
        for name in ("Pipeline", "Resuming", "AnswersItself", "SideBySide", "Impatient", "shout"):
            options += ["--include", f"own_workflows:{name}"]
        return [sys.executable, "-m", "supermux.temporal", "worker", *options]

    def launch(self, slots=SLOTS):
        self._log_offset = self.log.stat().st_size if self.log.exists() else 0
        self.process = spawn(self.command(slots), self.log, env=self.environment, cwd=self.cwd)

    async def ready(self):
        def serves():
            assert self.process.poll() is None, self.log.read_text()
            return b"serves the queue" in self.log.read_bytes()[self._log_offset :]

        await until(serves)

    async def start(self, slots=SLOTS):
        self.launch(slots)
        await self.ready()

    @property
    def is_up(self):
        return self.process is not None and self.process.poll() is None

    def kill(self):
        return kill(self.process)

    async def exit_status(self):
        await until(lambda: not self.is_up)
        return self.process.returncode

    def signal_coordinator(self, number):
        """Gives its pid, or None while there is none."""
        with suppress(FileNotFoundError, ProcessLookupError):
            pid = json.loads((self.state_dir / "coordinator.json").read_text())["pid"]
            # A process that is dead and not yet reaped has no command line.
            if b"coordinator" in Path(f"/proc/{pid}/cmdline").read_bytes():
                os.kill(pid, number)
                return pid

    def cli(self, *arguments):
        command = [PROGRAM, *arguments, f"--state-dir={self.state_dir}"]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    async def call(self, method, **params):
        async with supermux.connect(self.state_dir) as client:
            return await client.call(method, **params)

    def logged(self, event):
        """What the fake agents themselves have logged."""
        path = self.root / "agent.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["event"] == event]

    def prompts_with(self, text):
        return [entry["text"] for entry in self.logged("prompt") if text in entry["text"]]

    async def end(self):
        if self.is_up:
            self.kill()
        self.signal_coordinator(signal.SIGCONT)
        await self.call("host.close", mode="shutdown")


class Fleet:
    """Machines on one queue."""

    def __init__(self, client: Client, queue, machines):
        self.client, self.queue, self.machines = client, queue, machines

    def machine(self, named):
        return next(machine for machine in self.machines if machine.name == named.name)

    def prompts_with(self, text):
        return [prompt for machine in self.machines for prompt in machine.prompts_with(text)]

    async def start(self, run, argument):
        # A workflow task that a killed worker took is tried again after this time.
        options = {"id": unique("test"), "task_queue": self.queue, "task_timeout": timedelta(seconds=4)}
        return await self.client.start_workflow(run, argument, **options)

    async def session(self, agent=None):
        return await self.start(SessionWorkflow.run, Conversation(agent or fake()))

    async def batch(self, prompts, agent=None, **options):
        return await self.start(BatchWorkflow.run, Batch(agent or fake(), prompts, **options))

    async def histories(self, handle):
        """The history of each run so far."""
        found, run_id = [], handle.first_execution_run_id
        while run_id:
            found.append(await self.client.get_workflow_handle(handle.id, run_id=run_id).fetch_history())
            last = found[-1].events[-1]
            continued = last.event_type == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW
            run_id = continued and last.workflow_execution_continued_as_new_event_attributes.new_execution_run_id
        return found

    async def history_bytes(self, handle):
        return b"".join(event.SerializeToString() for run in await self.histories(handle) for event in run.events)
