"""Run these tests with tests/fleet. They share one server and one event loop."""

import asyncio
import inspect
import tempfile
from pathlib import Path

import pytest
from cluster import Fleet, Machine, Server, unique

LOOP = asyncio.Runner()


def pytest_pyfunc_call(pyfuncitem):
    if inspect.iscoroutinefunction(test := pyfuncitem.obj):
        LOOP.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
        return True


@pytest.fixture(scope="session")
def root():
    # Pytest's own directories are too deep for the path of a socket.
    with tempfile.TemporaryDirectory(prefix="f") as name, LOOP:
        yield Path(name)


@pytest.fixture(scope="session")
def server(root):
    server = Server(root)
    yield server
    server.kill()


@pytest.fixture(scope="session")
def temporal(server):
    """Starts the server, and gives a client."""
    return LOOP.run(server.start())


@pytest.fixture(scope="session")
def machines(root):
    made = [Machine(root, name, "supermux") for name in ("ash", "birch", "cedar")]
    yield made
    for machine in made:
        LOOP.run(machine.end())


@pytest.fixture(scope="session")
def lone_machine(root):
    machine = Machine(root, "lone", "lone")
    yield machine
    LOOP.run(machine.end())


def serving(temporal, machines):
    """Starts the workers that an earlier test has ended."""
    for machine in machines:
        if not machine.is_up:
            machine.launch()
    for machine in machines:
        LOOP.run(machine.ready())
    yield Fleet(temporal, machines[0].queue, machines)
    for machine in machines:
        print(f"The log of {machine.name} ends:\n{machine.log.read_text()[-4000:]}")


@pytest.fixture
def fleet(temporal, machines):
    yield from serving(temporal, machines)


@pytest.fixture
def lone(temporal, lone_machine):
    """A fleet of one machine, for tests that must know where a prompt goes."""
    yield from serving(temporal, [lone_machine])


@pytest.fixture
def gate(root):
    """`[[gate PATH]]` holds a turn until this file exists."""
    path = root / unique("gate")
    yield path
    path.touch()
