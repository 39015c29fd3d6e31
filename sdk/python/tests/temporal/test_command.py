"""Starting a worker, and the package without its extra."""

import shutil
import subprocess
import sys

import pytest
from cluster import PROGRAM, PYTHONPATH

from supermux.temporal._store import open_store


def failure_of(command, machine):
    done = subprocess.run(command, env=machine.environment, cwd=machine.cwd, capture_output=True, text=True)
    assert (done.returncode != 0, "Traceback" in done.stderr) == (True, False), done.stderr
    return done.stderr


def test_only_this_package_needs_the_extra():
    code = "import sys; sys.modules['temporalio'] = None; import supermux; print('fine'); import supermux.temporal"
    done = subprocess.run([sys.executable, "-c", code], env={"PYTHONPATH": PYTHONPATH}, capture_output=True, text=True)
    assert done.stdout == "fine\n"
    assert "pip install 'supermux[temporal]'" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "another worker serves"),
        (["--slots", "0"], "1 to 500 slots"),
        (["--include", "own_workflows:Missing"], "has no attribute 'Missing'"),
    ],
    ids=["second worker", "slots", "include"],
)
def test_a_wrong_start_is_refused_in_a_line(lone, options, message):
    [machine] = lone.machines
    assert message in failure_of(machine.command() + options, machine)


async def test_a_copied_state_directory_is_another_machine(root):
    async def id_of(state_dir):
        async with open_store(state_dir) as store:
            return store.machine_id

    def stop(state_dir):
        subprocess.run([PROGRAM, "coordinator", "stop", f"--state-dir={state_dir}"], check=True)

    original, copy = root / "original", root / "copy"
    first = await id_of(original)
    stop(original)
    shutil.copytree(original, copy, ignore=shutil.ignore_patterns("*.sock"))
    again, copied = await id_of(original), await id_of(copy)
    stop(original)
    stop(copy)
    assert again == first != copied
    assert first[:32] == copied[:32]
