import os
import shlex
import signal
import threading

import pytest

from supermux import SupermuxError, tool
from supermux._program import default_program
from supermux.blocking import connect
from supermux.testing import scripted


@pytest.fixture
def ssh(box, monkeypatch):
    """Stands in for ssh. It prints a banner, notes its pid, and has the sandbox for its home."""
    home, path = box.cwd.parent, os.path.dirname(os.path.abspath(default_program()))
    variables = shlex.join([f"HOME={home}", f"PATH={path}:/usr/bin:/bin", f"SUPERMUX_STATE_DIR={box.state_dir}"])
    script = home / "ssh"
    script.write_text(f'shift; echo $$ >{home}/pid; echo Welcome; exec env -i {variables} sh -c "$*"')
    monkeypatch.setenv("SUPERMUX_SSH", f"sh {script}")
    monkeypatch.setenv("SUPERMUX_STATE_DIR", str(home / "unused"))
    return script


def test_a_tool_runs_once_here_while_the_line_drops_and_the_coordinator_dies(ssh):
    calls, began, may_end = [], threading.Event(), threading.Event()

    @tool
    def lookup() -> str:
        """Looks it up."""
        calls.append(1)
        began.set()
        may_end.wait()
        return "kiwi"

    with connect(host="box") as client:
        task = client.run(scripted(), "[[call lookup]] [[result]]", cwd="~/work", tools=[lookup], approve="all")
        began.wait()
        os.kill(int((ssh.parent / "pid").read_text()), signal.SIGKILL)
        may_end.set()
        assert "kiwi" in task.result()
        os.kill(client.coordinator["pid"], signal.SIGKILL)
        assert task.session.ask("[[say again]]") == "again"
        assert calls == [1]
        client.call("host.close", mode="detach")
        with pytest.raises(SupermuxError, match=r"^core_closed"):
            task.session.ask("too late")


def test_variables_and_the_directory_stay_here(ssh, box, monkeypatch):
    monkeypatch.setenv("TOKEN", "of-the-caller")
    command = ["sh", "-c", 'echo "$HOME:$TOKEN" >>seen && exec "$@"', "sh", *scripted().options["command"]]
    with connect(pipe=["sh", str(ssh), "box", "supermux", "proxy"]) as client:
        with pytest.raises(SupermuxError, match="needs a `cwd`"):
            client.ask("demo", "hi")
        client.ask("demo", "hi", command=command, cwd="work")
        client.ask("demo", "hi", command=command, cwd="work", env={"TOKEN": "chosen", "PATH": "/usr/bin:/bin"})
    assert (box.cwd / "seen").read_text() == f"{ssh.parent}:\n:chosen\n"


def test_what_cannot_be_reached_says_why(ssh):
    with pytest.raises(SupermuxError, match=r"^coordinator_unavailable"):
        connect(host="box", start=False)
    with pytest.raises(SupermuxError, match=r"^invalid_input.*dash"):
        connect(host="-oProxyCommand=false")
    ssh.write_text("echo 'me@box: Permission denied (publickey).' >&2; exit 255")
    with pytest.raises(SupermuxError, match=r"(?s)^host_login_refused.*Permission denied"):
        connect(host="box")


def test_the_commands_own_host_variable_is_not_followed(box, monkeypatch):
    monkeypatch.setenv("SUPERMUX_HOST", "-nowhere")
    with connect() as client:
        assert client.ask(scripted(), "[[say kiwi]]") == "kiwi"
