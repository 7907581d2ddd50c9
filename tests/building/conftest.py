import pytest

from belcb import build
from belcb.base.paths import Workspace
from support import writers


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "out")


@pytest.fixture
def run(tmp_path, workspace, gpt, claude):
    """Build a synthetic config against the loopback services."""
    return lambda **keys: build(str(writers.write_config(tmp_path, **keys)), workspace.root)
