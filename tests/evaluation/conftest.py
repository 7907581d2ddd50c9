import pytest
from huggingface_hub import constants

from belcb import evaluate
from belcb.base.paths import Workspace
from support import tiny_models
from support.data import synthetic_dataset


@pytest.fixture(autouse=True)
def no_hub(request, monkeypatch):
    """Only the tests marked `models` may download."""
    if not request.node.get_closest_marker("models"):
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return tiny_models.causal(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def raw_encoder(tmp_path_factory):
    return tiny_models.raw_encoder(tmp_path_factory.mktemp("raw"))


@pytest.fixture(scope="session")
def dataset():
    return synthetic_dataset(4)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "out")


@pytest.fixture
def scored(dataset, workspace):
    def scored(model, dataset=dataset, **options):
        return evaluate(str(model), dataset, out=workspace.root, **options)

    return scored
