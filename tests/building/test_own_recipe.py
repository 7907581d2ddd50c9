"""A recipe is one file: what it says reaches every later stage, with no other change."""

import sys
from dataclasses import replace

import pytest

import belcb
from belcb import recipes
from belcb.base.errors import UserError
from belcb.data.tags import Tag
from support import writers
from support.publishing import belcb as command
from support.services import AnthropicServer, OpenAIServer

RECIPE = """
from belcb.data.dataset import Tag
from belcb.data.items import LABELS, Item
from belcb.recipes.answers import AnswerSchema, Text
from belcb.recipes.checks import check_inference
from belcb.recipes.recipe import VALIDATE, Job, Recipe, Step
from support.data import synthetic_passage


class Three(AnswerSchema):
    entailment: Text
    contradiction: Text
    neutral: Text


def plan(seed):
    units = ({"paragraph": synthetic_passage(n), "season": "ab"[n % 2] * 5} for n in range(30))
    return [Job.invented(unit, "almanac") for unit in units]


def items(unit, answer):
    tags = {"season": unit["season"]}
    return [Item(unit["paragraph"], getattr(answer, label), label, tags) for label in LABELS]


RECIPE = Recipe(
    Step("generate", "almanac", ("paragraph", "season"), Three, 400, text="Пішы. {{items}}"),
    VALIDATE,
    items,
    check_inference,
    question="Тэкст: {{premise}}\\nГіпотэза: {{hypothesis}}\\nПытанне: Што кажа каляндар?",
    plan=plan,
    tags=(Tag(name="season", title="Time of year", description="When it happened."),),
    card="Every item is about a season.",
)
"""


@pytest.fixture
def almanac(tmp_path, monkeypatch):
    """The file, as if it lay in belcb/recipes/."""
    (tmp_path / "almanac.py").write_text(RECIPE, encoding="utf-8")
    monkeypatch.setattr(recipes, "__path__", [*recipes.__path__, str(tmp_path)])
    monkeypatch.setitem(recipes.RECIPES, "almanac", recipes.find_recipes()["almanac"])
    yield
    del sys.modules["belcb.recipes.almanac"]


def test_a_new_recipe_reaches_the_rows_audit_card_report_and_sheet(almanac, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = writers.write_config(tmp_path, per_label=10, articles=(), top='recipe = "almanac"')
    with OpenAIServer(writers.write) as gpt, AnthropicServer(writers.read) as claude:
        gpt.use(monkeypatch), claude.use(monkeypatch)
        built = belcb.build(config, "out")

    assert {row["season"] for row in belcb.load_dataset("out").test} == {"aaaaa", "bbbbb"}
    [spread] = [check for check in built.audit.checks if check.title == "Time of year"]
    assert sum(spread.details.values()) == 30

    card = (tmp_path / "out/dataset/about/default.md").read_text(encoding="utf-8")
    for words in ("|`season`|Time of year. When it", "Што кажа каляндар?", "about a season."):
        assert words in card

    command("review", "export", "out", "--to", "sheet.csv")
    assert "Што кажа каляндар?" in (tmp_path / "sheet.instructions.txt").read_text("utf-8")

    # The report reads the tag from the dataset, so it needs the recipe no more.
    monkeypatch.delitem(recipes.RECIPES, "almanac")
    belcb.evaluate(lambda premise, hypothesis: "neutral", "out", out="out")
    [board] = command("report", "out", "--json").json["boards"]
    assert set(board["models"][0]["breakdowns"]["season"]) == {"aaaaa", "bbbbb"}
    assert '<select name="season"' in (tmp_path / "out/report/index.html").read_text("utf-8")


def build_changed(monkeypatch, tmp_path, **changes):
    monkeypatch.setitem(recipes.RECIPES, "almanac", replace(recipes.RECIPES["almanac"], **changes))
    config = writers.write_config(tmp_path, per_label=4, articles=(), top='recipe = "almanac"')
    return belcb.build(config, tmp_path / "out")


def test_the_writer_is_shown_only_the_steps_fields(almanac, gpt, claude, tmp_path, monkeypatch):
    step = recipes.RECIPES["almanac"].generate
    build_changed(monkeypatch, tmp_path, generate=replace(step, fields=("paragraph",)))
    assert "season" not in "".join(gpt.prompts)
    with pytest.raises(UserError, match="field 'seasn', but its input has only paragraph, season"):
        build_changed(monkeypatch, tmp_path, generate=replace(step, prompt="b", fields=("seasn",)))


def test_a_group_of_the_wrong_size_stops_before_validation(
    almanac, gpt, claude, tmp_path, monkeypatch
):
    items = recipes.RECIPES["almanac"].items
    with pytest.raises(UserError, match="group of 2 items, but its `size` is 3"):
        build_changed(monkeypatch, tmp_path, items=lambda *given: items(*given)[:2])
    assert claude.calls == 0


def test_unusable_replies_are_named_as_the_cause(
    almanac, gpt, claude, tmp_path, monkeypatch, caplog
):
    gpt.answer = lambda prompt: writers.write(prompt).replace("neutral", "neutrl")
    jobs = recipes.RECIPES["almanac"].plan(1)[:5]
    with pytest.raises(UserError, match="Most of the writer's replies were unusable"):
        build_changed(monkeypatch, tmp_path, plan=lambda seed: jobs)
    assert "5 of the inputs (neutral: Field required)" in caplog.text


@pytest.mark.parametrize(
    "changes", [{"tags": (Tag(name="source", title="Source"),)}, {"question": "question"}]
)
def test_a_tag_that_is_a_column_or_a_files_name_as_the_question_is_refused(changes):
    with pytest.raises(ValueError, match=r"column 'source'|question is text"):
        replace(recipes.RECIPES["triples"], **changes)
