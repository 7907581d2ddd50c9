"""The configs in examples/."""

import shutil
import socket
from pathlib import Path

import pytest

from belcb.building.config import load_config
from belcb.data.names import edition_names
from support import prose
from support.publishing import belcb

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_an_example_is_priced_under_its_cap_with_no_key_and_no_network(path, monkeypatch, tmp_path):
    prose.write_config(tmp_path, chapters=200)  # With the prose.csv that one example reads.
    path = Path(shutil.copy(path, tmp_path))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *a, **_: pytest.fail(f"Looked up {a}"))
    config, priced = load_config(path), belcb("build", path, "--dry-run", "--json").json
    models = [stage.model for stage in config.stages]
    if config.recipe == "natural":
        models[1:2] = [config.validator.model] * 3
    assert [stage["model"] for stage in priced["stages"]] == models
    assert 0 < 2 * priced["cost_usd"] < config.max_cost_usd
    assert config.name not in edition_names()


def test_the_original_design_is_as_written():
    config = load_config(EXAMPLES / "original-design.toml")
    assert (config.recipe, config.per_label) == ("original", 250)
    assert {s.name: s.articles for s in config.sources} == {"wikipedia": 400, "news": 400}
    assert config.generator.model.startswith("openai:gpt")
    assert config.validator.model.startswith("anthropic:claude")
    assert config.sources[1].urls == ["https://news.example.org/sitemap.xml"]
