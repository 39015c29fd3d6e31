import pytest

from supermux.blocking import connect
from supermux.testing import sandbox


@pytest.fixture
def box(monkeypatch):
    with sandbox() as box:
        monkeypatch.chdir(box.cwd)
        monkeypatch.setenv("SUPERMUX_STATE_DIR", str(box.state_dir))
        yield box


@pytest.fixture
def client(box):
    with connect() as client:
        yield client
