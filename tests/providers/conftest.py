from contextlib import ExitStack, closing

import pytest

from belcb.base.paths import Workspace
from belcb.providers import batch, dispatch
from belcb.providers.broker import Broker


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def broker(tmp_path, stack):
    """Each call makes a broker on the same workspace, as a new process would."""

    def make(max_cost_usd=None, **how):
        return stack.enter_context(closing(Broker(Workspace(tmp_path), max_cost_usd, **how)))

    return make


@pytest.fixture
def serve(stack, monkeypatch):
    return lambda server: stack.enter_context(server).use(monkeypatch)


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(batch, "FIRST_POLL_SECONDS", 0.001)
    monkeypatch.setattr(batch, "GRACE_SECONDS", 0.05)
    monkeypatch.setattr(dispatch, "FIRST_RETRY_SECONDS", 0.001)
