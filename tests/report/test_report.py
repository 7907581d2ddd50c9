import json
import subprocess
import sys
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

import belcb
from belcb import write_report
from belcb.base.errors import UserError
from belcb.base.formatting import Phrase, escape
from belcb.base.paths import Workspace
from belcb.data.load import load_dataset
from belcb.publishing.folder import write_dataset
from belcb.report import sections, write
from belcb.report.formats.as_json import report_json
from belcb.report.formats.terminal import summary
from belcb.report.write import report_on
from support.data import synthetic_dataset
from support.publishing import belcb as command
from support.scored import (
    HOSTILE,
    answers_of,
    commitment_dataset,
    hostile_workspace,
    result_of,
    truth,
)

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def dataset():
    return synthetic_dataset(10)


@pytest.fixture
def workspace(dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = Workspace(tmp_path / "work")
    write_dataset(dataset, made.dataset)
    result_of(dataset, "mine", truth(dataset), confidence=[0.9] * 30).save(made.results)
    return made


def names(written):
    return [[entry.name for entry in board.runs] for board in written.boards]


def test_a_workspace_gets_a_page_and_markdown(workspace):
    assert write_report(workspace.root) == workspace.report / "index.html"
    text = (workspace.report / "report.md").read_text(encoding="utf-8")
    assert "|mine|_???_|1.0000|±|0.0000|" in text
    assert "|entailment|10|0|0|0|" in text
    assert "Expected calibration error 10.0 points" in text
    assert "|meta-llama/Llama-3.1-8B-Instruct|Tier 2" in text


def test_the_same_results_give_the_same_page(workspace):
    assert write_report(workspace.root).read_bytes() == write_report(workspace.root).read_bytes()


def test_a_workspaces_results_folder_stands_for_the_workspace(workspace):
    assert report_on(workspace.results).html == workspace.report.resolve() / "index.html"


def test_a_folder_of_results_on_several_datasets(dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, other = tmp_path / "results", commitment_dataset()
    for made in (dataset, other):
        write_dataset(made, tmp_path / made.name)
        result_of(made, f"on {made.name}", truth(made)).save(folder)
    written = report_on(folder)
    assert names(written) == [["on synthetic"], ["on synthetic-commitment"]]
    assert written.html.resolve() == (tmp_path / "out/report/index.html").resolve()
    assert {path.suffix for path in folder.iterdir()} == {".json"}


def test_a_hub_dataset_is_loaded_at_the_recorded_commit(dataset, monkeypatch):
    result = result_of(dataset, "m", truth(dataset))
    result.dataset.name, result.dataset.revision = "org/name", "abc"
    monkeypatch.setattr(
        "belcb.data.load.load_dataset", lambda spec, **_: {"org/name@abc": dataset}[spec]
    )
    assert write.gather([result])[0][0].dataset is dataset


def test_a_dataset_elsewhere_is_named_with_the_option(dataset, workspace, tmp_path):
    moved = workspace.dataset.rename(tmp_path / "elsewhere")
    with pytest.raises(UserError, match=r"mine on synthetic.*did not load.*--dataset"):
        report_on(workspace.root)
    written = report_on(workspace.root, datasets=[str(moved)], out=tmp_path / "there")
    assert (names(written), written.html) == ([["mine"]], tmp_path / "there/report/index.html")


def test_stale_and_damaged_results_are_listed_and_not_scored(dataset, workspace):
    old = synthetic_dataset(10, seed=1)
    result_of(old, "stale", truth(old)).save(workspace.results)
    damaged = result_of(dataset, "torn", truth(dataset))
    damaged.predictions[3] = damaged.predictions[2]
    damaged.save(workspace.results)
    written = report_on(workspace.root)
    assert names(written) == [["mine"]]
    stale, torn = written.left_out
    assert f"other items (fingerprint {old.fingerprint}" in stale.reason
    assert "row 2 is repeated" in torn.reason
    for path in (written.html, written.markdown):
        assert "Results left out" in path.read_text(encoding="utf-8")


def test_submitted_results_join_ones_own(dataset, workspace, tmp_path, monkeypatch):
    folder, other = tmp_path / "submitted", commitment_dataset()
    monkeypatch.setattr(write, "SUBMITTED_RESULTS", folder)
    result_of(dataset, "theirs", answers_of(dataset, 0.3)).save(folder)
    result_of(dataset, "mine", [None] * 30).save(folder)
    result_of(other, "elsewhere", truth(other)).save(folder)
    assert names(report_on(workspace.root)) == [["mine"]]
    write_dataset(other, tmp_path / other.name)
    written = report_on(workspace.root, submitted=True)
    assert names(written) == [["mine", "theirs"], ["elsewhere"]]
    assert written.boards[0].runs[0].scores.accuracy.value == 1
    assert [gone.model for gone in written.left_out] == ["mine"]
    alone = report_on(tmp_path / "new", submitted=True, datasets=[str(workspace.root)])
    assert names(alone) == [["theirs", "mine"], ["elsewhere"]]


def test_the_terminal_shows_submitted_results_only_beside_ones_own(
    dataset, workspace, tmp_path, monkeypatch
):
    folder, other = tmp_path / "submitted", commitment_dataset()
    monkeypatch.setattr(write, "SUBMITTED_RESULTS", folder)
    result_of(dataset, "theirs", answers_of(dataset, 0.3)).save(folder)
    result_of(other, "elsewhere", truth(other)).save(folder)
    write_dataset(other, tmp_path / other.name)
    printed = command("report", workspace.root, "--submitted").out
    assert "mine (your run)" in printed
    assert "theirs\n" in printed
    assert "elsewhere" not in printed
    assert "elsewhere" in (workspace.report / "report.md").read_text(encoding="utf-8")


def test_a_missing_or_empty_folder_is_explained(tmp_path):
    with pytest.raises(UserError, match="is not a folder"):
        report_on(tmp_path / "nothing")
    with pytest.raises(UserError, match=r"holds no results.*belcb eval"):
        report_on(tmp_path)


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_run_of_very_few_items_is_reported(dataset, workspace, count):
    for model in ("a", "b"):
        result_of(dataset, model, [None] * count).save(workspace.results)
    written = report_on(workspace.root)
    assert names(written) == [["mine"], ["a", "b"]]
    assert "not benchmark results" in written.html.read_text(encoding="utf-8")


def test_the_command_prints_json_and_needs_no_torch(workspace):
    arguments = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "belcb",
        "report",
        workspace.root,
        "--json",
    ]
    done = subprocess.run(arguments, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "jinja2" in imported
    assert not imported & {"torch", "lighteval", "transformers"}
    (board,) = json.loads(done.stdout)["boards"]
    (model,) = board["models"]
    assert (model["model"], model["rank"], model["accuracy"]["value"]) == ("mine", 1, 1)
    assert model["calibration"]["ece"] == pytest.approx(0.1)
    assert model["breakdowns"]["source"]["news"]["n"] == 15


@pytest.mark.parametrize(
    "text", [HOSTILE, "a\\|b\\", "&lt; &#60;", "_a_ **b** ~~c~~ `d`", "<https://example.org>"]
)
def test_escaped_text_stays_one_cell_of_text(text):
    cells = [t for t in MARKDOWN.parse(f"|a|b|\n|-|-|\n|{escape(text)}|end|") if t.type == "inline"]
    assert [[(part.type, part.content) for part in cell.children] for cell in cells[2:]] == [
        [("text", " ".join(text.split()))],
        [("text", "end")],
    ]


def test_hostile_text_stays_text_in_the_markdown(tmp_path):
    written = report_on(hostile_workspace(tmp_path).root)
    tokens = MARKDOWN.parse(written.markdown.read_text(encoding="utf-8"))
    parts = [part for token in tokens for part in token.children or []]
    assert {part.type for part in parts} == {
        "text",
        "em_open",
        "em_close",
        "strong_open",
        "strong_close",
        "image",
    }
    strong = [parts[at + 1].content for at, part in enumerate(parts) if part.type == "strong_open"]
    assert strong == ["Other models"]  # The heading of a tier.
    sources = [part.attrs["src"] for part in parts if part.type == "image"]
    assert all((written.markdown.parent / unquote(source)).is_file() for source in sources)
    assert [token.type for token in tokens].count("html_block") == 1, "the canary alone"
    assert sum(" ".join(HOSTILE.split()) in part.content for part in parts) > 10


def test_a_trial_set_says_so_and_gives_the_command_for_the_benchmarks(tmp_path):
    result = belcb.evaluate(lambda premise, hypothesis: "neutral", "starter", out=tmp_path)
    written = report_on(tmp_path)
    for text in (
        summary(result),
        *(p.read_text("utf-8") for p in (written.html, written.markdown)),
    ):
        assert "trial set" in text
        assert "--dataset core" in text
        assert "constant answer" in text
    assert report_json(written)["boards"][0]["dataset"]["trial"]


def test_a_summary_gives_the_datasets_own_chance(tmp_path):
    table = tmp_path / "two.csv"
    table.write_text("premise,hypothesis,label\na,b,entailment\nc,d,not_entailment\n")
    assert "Chance is 0.500" in summary(belcb.evaluate(lambda p, h: "neutral", table))


def test_without_its_source_text_a_dataset_shows_scores_and_no_items(tmp_path, monkeypatch):
    monkeypatch.setattr("belcb.data.edition.is_downloaded", lambda sources: False)
    monkeypatch.setattr("belcb.data.edition.read_articles", lambda _: pytest.fail("downloaded"))
    dataset = load_dataset("open", download=False)
    result_of(dataset, "m", answers_of(dataset, 0.5)).save(tmp_path / "results")
    written = report_on(tmp_path)
    page = written.html.read_text(encoding="utf-8")
    assert names(written) == [["m"]]
    assert "--dataset open" in page
    assert "Premise length" not in page
    assert 'class="explorer"' not in page
    assert dataset.test[0]["hypothesis"] not in page + written.markdown.read_text(encoding="utf-8")


def test_fixed_wording_keeps_its_template_and_a_models_name_is_none_of_it(dataset, workspace):
    result_of(dataset, "{other}", answers_of(dataset, 0.2)).save(workspace.results)
    [board] = report_on(workspace.root).boards
    tables = [sections.leaderboard(board), sections.gaps(board), *sections.breakdowns(board)]
    for table in (*tables, *sections.diagnosis(board.runs[0])):
        assert all(isinstance(text, Phrase) for text in (table.title, table.note, *table.header))
    assert not isinstance(board.runs[1].title, Phrase)
    assert board.caption.template.startswith("Dataset {name}")
    assert board.caption.values["name"] == "synthetic"
