import pytest

from belcb.paths import Workspace
from belcb.pipeline import build
from support import writers


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "out")


@pytest.fixture
def run(tmp_path, workspace, gpt, claude):
    """Build a synthetic config against the loopback services."""
    return lambda **keys: build(str(writers.write_config(tmp_path, **keys)), workspace)
