import pytest

from belcb.publishing.folder import write_dataset
from support.publishing import named


@pytest.fixture(autouse=True)
def always_on_the_loopback_hub(hub):
    """Also for the tests that do not name it."""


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
