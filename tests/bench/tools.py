"""Each tool behind one interface: made with a warm session, asked through its own command line."""

import json
import os
import select
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import is_listening, parent, run, seconds, wait_until

PYTHON_AGENT = [sys.executable, "-S", str(Path(__file__).with_name("agent.py"))]
RUST_AGENT = ["fake-agent", "acp"]


def scratch():
    """Makes a new HOME, and an empty working directory beside it."""
    root = Path(tempfile.mkdtemp())
    for name in ("home", "work", "bin"):
        (root / name).mkdir()
    os.environ.update(HOME=str(root / "home"), AGENT_LOG=str(root / "agent.log"))
    os.chdir(root / "work")
    (root / "agent.log").touch()
    return root


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})


def prompt_request(number, session, text):
    return request(number, "session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}])


INITIALIZE = request(1, "initialize", protocolVersion=1, clientCapabilities={})
NEW_SESSION = request(2, "session/new", cwd="/", mcpServers=[])


class Tool:
    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def ask(self, text):
        return run(*self.prompt_command(text))

    def ask_unawaited(self, text):
        return subprocess.Popen(self.prompt_command(text), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def stream(self, text, *flags):
        """The time that a turn takes, and all that was printed of it."""
        with open(self.root / "output", "wb") as output:
            taken = seconds(lambda: run(*self.prompt_command(text), *flags, stdout=output))
        return taken, (self.root / "output").read_bytes()

    def agent_log(self):
        return (self.root / "agent.log").read_text()

    def agent_pid(self):
        self.ask("drip 1")
        return int(self.agent_log().splitlines()[-1].split()[0])

    def holder(self):
        """The process that holds the agent."""
        return parent(self.agent_pid())

    def owner(self):
        """The process that takes the prompts."""
        return self.holder()

    def restart(self):
        """What it takes to be of use again after its owner was killed."""


class BarePipe(Tool):
    name = "bare pipe"

    def __init__(self, agent=PYTHON_AGENT):
        self.root = scratch()
        self.agent = subprocess.Popen(agent, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.call(INITIALIZE)
        self.session = json.loads(self.call(NEW_SESSION))["result"]["sessionId"]

    def call(self, line):
        self.agent.stdin.write(line.encode() + b"\n")
        output = bytearray()
        while not (output.endswith(b"\n") and b'"result"' in output[output.rfind(b"\n", 0, -1) + 1 :]):
            output += self.agent.stdout.read(1 << 16)
        return output

    def stream(self, text):
        began = time.perf_counter()
        output = self.call(prompt_request(3, self.session, text))
        return time.perf_counter() - began, bytes(output)

    def close(self):
        self.agent.stdin.close()
        self.agent.wait()


class Supermux(Tool):
    name = "supermux"

    def __init__(self, agent=PYTHON_AGENT):
        self.root, self.agent = scratch(), shlex.join(agent)
        self.open("s")

    def open(self, session):
        run("supermux", "run", "acp", "--command", self.agent, "--id", session, "hello")

    def prompt_command(self, text):
        return ["supermux", "send", "s", text, "--stream"]

    def lines(self, *arguments):
        return [json.loads(line) for line in run("supermux", "--json", *arguments).splitlines()]

    def owner(self):
        return self.lines("coordinator", "status")[0]["pid"]

    def restart(self):
        run("supermux", "requests", "s")

    def close(self):
        run("supermux", "close", "--shutdown")


class Acpx(Tool):
    name = "acpx"

    def __init__(self):
        self.root = scratch()
        self.command = ["acpx", "--agent", shlex.join(PYTHON_AGENT)]
        run(*self.command, "sessions", "new")
        self.ask("hello")

    def prompt_command(self, text):
        return [*self.command, "prompt", text]

    def restart(self):
        run(*self.command, "status")

    def close(self):
        run(*self.command, "sessions", "close")


class SandboxAgent(Tool):
    name = "sandbox-agent"
    PORT = 2468

    def __init__(self):
        self.root, self.requests = scratch(), 2
        # It runs only agents that it knows by name.
        disguise = self.root / "bin/opencode"
        disguise.write_text(f"#!/bin/sh\nexec {shlex.join(PYTHON_AGENT)}\n")
        disguise.chmod(0o755)
        self.restart()
        run(*self.post(INITIALIZE), "--agent", "opencode")
        run(*self.post(NEW_SESSION))
        self.ask("hello")

    def restart(self):
        path = f"{self.root / 'bin'}:{os.environ['PATH']}"
        environment = dict(os.environ, PATH=path, SANDBOX_AGENT_REQUIRE_PREINSTALL="1")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.server = subprocess.Popen(["sandbox-agent", "server", "--no-token", "--no-telemetry"], env=environment, **quiet)
        wait_until("its server listens", lambda: is_listening(self.PORT))

    def post(self, line):
        return ["sandbox-agent", "api", "acp", "post", "--no-token", "--server-id", "s", "--json", line]

    def prompt_command(self, text):
        self.requests += 1
        return self.post(prompt_request(self.requests, "bench", text))

    def stream(self, text):
        """A prompt prints only its result, and `api acp stream` prints nothing until its end. So this reads the server's events."""
        with socket.create_connection(("127.0.0.1", self.PORT)) as events:
            events.sendall(b"GET /v1/acp/s HTTP/1.0\r\nAccept: text/event-stream\r\n\r\n")
            output = bytearray(events.recv(1 << 20))
            began = last = time.perf_counter()
            client = self.ask_unawaited(text)
            while select.select([events], [], [], 1)[0]:
                output += events.recv(1 << 20)
                last = time.perf_counter()
            assert client.wait() == 0
        return last - began, bytes(output)

    def close(self):
        self.server.kill()
        self.server.wait()
