import pytest

from belcb.publishing.folder import write_dataset
from support.hub import Hub
from support.publishing import named


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """Every test runs in its own folder, and whatever looks like a Hub id goes to this Hub."""
    monkeypatch.chdir(tmp_path)
    with Hub() as server:
        yield server.use(monkeypatch, tmp_path / "hf")


@pytest.fixture
def first(tmp_path):
    """A dataset in the folder `first`."""
    dataset = named("first")
    write_dataset(dataset, tmp_path / "first")
    return dataset


@pytest.fixture
def second(tmp_path):
    dataset = named("second", groups=6, seed=1)
    write_dataset(dataset, tmp_path / "second")
    return dataset
