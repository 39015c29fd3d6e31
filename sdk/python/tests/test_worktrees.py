import subprocess
from pathlib import Path

import pytest

from supermux import SupermuxError
from supermux.testing import scripted


def test_a_worktree_is_reviewed_rewound_merged_and_discarded(box, client, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    begin = "git init -q && git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m Begin"
    subprocess.run(begin, shell=True, check=True)
    session = client.sessions.create(scripted(), worktree=True)
    task = session.send("hello")
    task.result()
    Path(session.snapshot()["worktree"]["path"], "new").write_text("text\n")

    assert "+text" in session.diff()["patch"]
    assert session.diff(task_id=task.id, stat=True)["files"] == []
    assert session.rewind(task.id)["diffstat"]["files"] == 0
    assert session.undo_rewind()["diffstat"]["files"] == 1
    with pytest.raises(SupermuxError, match=r"^unmerged_work"):
        session.discard()
    assert session.merge(check=["test", "-e", "new"])["commits"] == 1
    session.discard()
    assert Path(box.cwd, "new").read_text() == "text\n"
