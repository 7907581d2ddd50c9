from contextlib import ExitStack

import pytest

from belcb.providers import batches
from belcb.providers.broker import Broker
from belcb.providers.journal import Journal
from belcb.workspace import Workspace


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def broker(tmp_path, stack):
    """Each call makes a broker on the same workspace, as a new process would."""

    def make(**settings):
        workspace = Workspace(tmp_path)
        return Broker(workspace, stack.enter_context(Journal(workspace.journal)), **settings)

    return make


@pytest.fixture
def serve(stack, monkeypatch):
    return lambda server: stack.enter_context(server).use(monkeypatch)


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(batches, "FIRST_POLL_SECONDS", 0.001)
    monkeypatch.setattr(batches, "GRACE_SECONDS", 0.05)
