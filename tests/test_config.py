import re
from pathlib import Path

import pytest

from belcb.base.errors import UserError
from belcb.building.config import Config, GuesserSettings, load_config

SOURCE = '[[sources]]\nname = "навіны"\npath = "news.csv"\n'


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "my.toml"
    path.write_bytes(text.encode(encoding))
    return load_config(path)


def test_gpt_writes_and_claude_validates_by_default(tmp_path):
    config = load(tmp_path, SOURCE)
    assert [stage.provider for stage in config.stages] == ["openai", "anthropic"]
    assert (config.name, config.recipe, config.per_label) == ("my", "triples", 250)


def test_paths_are_relative_to_the_config(tmp_path):
    config = load(tmp_path, SOURCE + '[generator]\nprompt = "p/mine.txt"')
    assert config.sources[0].path == tmp_path / "news.csv"
    assert config.generator.prompt == tmp_path / "p" / "mine.txt"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1251"])
def test_a_config_as_windows_editors_save_it(tmp_path, encoding):
    assert load(tmp_path, SOURCE.replace("\n", "\r\n"), encoding) == load(tmp_path, SOURCE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("per_lable = 3\n" + SOURCE, "per_lable"),
        ("per_label = 0\n" + SOURCE, "per_label"),
        ("per_label = 1000000\n" + SOURCE, "100000"),
        ("max_cost_usd = nan\n" + SOURCE, "max_cost_usd"),
        ("seed = ", "not valid TOML"),
        ("", r"no \[\[sources\]\]"),
        (SOURCE.replace("[[sources]]", "[sources]"), "double brackets"),
        (SOURCE * 2, "two sources are named"),
        ('recipe = "commitment"\n' + SOURCE, "takes no"),
        (SOURCE + '[generator]\nmodel = "gpt-4o"', "PROVIDER:NAME"),
    ],
)
def test_a_mistake_gets_one_line_with_its_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message) as refusal:
        load(tmp_path, text)
    assert "\n" not in str(refusal.value)


def test_a_key_written_into_the_config_is_not_echoed(tmp_path):
    with pytest.raises(UserError, match="api_key") as refusal:
        load(tmp_path, SOURCE + '[generator]\napi_key = "sk-secret"')
    assert "sk-secret" not in str(refusal.value)


def test_the_manual_names_every_key():
    docs = Path(__file__).parents[1] / "docs"
    manual = "".join((docs / page).read_text("utf-8") for page in ("building.md", "api-models.md"))
    keys = {*Config.model_fields, *GuesserSettings.model_fields} - {"top_logprobs"}
    assert keys <= set(re.findall(r"`\[*(\w+)", manual))
