"""The report's tables as CSV and LaTeX, and its plots as SVG and PDF."""

import subprocess
from xml.etree import ElementTree

import pandas
import pytest

from belcb import load_dataset
from belcb.report.formats.as_json import report_json
from belcb.report.formats.latex import as_latex
from belcb.report.sections import Table
from belcb.report.write import report_on
from support.data import on_disk, synthetic_dataset
from support.publishing import made_up
from support.scored import answers_of, hostile_workspace, result_of, twin_of

AWKWARD = r"=Мадэль_ў $x^2$ & 5% #1 {\bad} ~<a>|[b]--Ł"
DATASET = synthetic_dataset(20)
DATASETS = [DATASET, twin_of(DATASET)]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    root = tmp_path_factory.mktemp("export")
    for dataset in DATASETS:
        for step, model in enumerate((AWKWARD, "[plain]", "*third")):
            run = {"training_run": "_run $a$", "training_step": step}
            labels = answers_of(dataset, 0.9 - step / 3)
            result_of(dataset, model, labels, run=run).save(root / "results")
    return report_on(root, datasets=on_disk(root, *DATASETS))


def test_a_csv_holds_the_reports_numbers_and_no_formula(written):
    folder, found = written.html.parent / "tables", report_json(written)
    board = pandas.read_csv(folder / "synthetic_leaderboard.csv").iloc[0]
    accuracy = found["boards"][0]["models"][0]["accuracy"]
    assert board["Model"] == f"'{AWKWARD}"
    assert board["Accuracy"] == pytest.approx(accuracy["value"], abs=1e-6)
    assert board["Accuracy ci95_low"] == pytest.approx(accuracy["ci95_low"], abs=1e-6)
    pairs, gaps = pandas.read_csv(folder / "synthetic_pairs.csv"), found["boards"][0]["gaps"]
    assert list(pairs["p"]) == pytest.approx([gap["p"] for gap in gaps], rel=1e-5)
    assert list(pairs["p (Holm)"]) == pytest.approx([gap["p_holm"] for gap in gaps], rel=1e-5)
    assert any(pairs["p"] < pairs["p (Holm)"])


def test_every_table_and_plot_comes_in_both_formats(written):
    stems = {
        suffix: {path.stem for path in written.files if path.suffix == suffix and path.exists()}
        for suffix in (".csv", ".tex", ".svg", ".pdf")
    }
    plots = {"synthetic_accuracy", "synthetic-en_gap", "synthetic_learning-curve"}
    assert stems[".svg"] == stems[".pdf"] >= plots
    assert stems[".csv"] == stems[".tex"] > {"overview", "synthetic-en_gap", "synthetic_confusion"}


@pytest.mark.parametrize(
    ("plot", "name"), [("synthetic-en_gap", AWKWARD), ("synthetic_learning-curve", "_run $a$")]
)
def test_a_name_stays_text_in_a_plot(written, plot, name):
    svg = ElementTree.parse(written.html.parent / f"plots/{plot}.svg")
    assert name in [text.text for text in svg.iterfind(".//{*}text")]


def test_hostile_text_gives_sound_files_inside_the_report(tmp_path):
    written = report_on(hostile_workspace(tmp_path).root)
    assert {path.parents[1] for path in written.files} == {tmp_path / "report"}
    for path in written.files:
        if path.suffix == ".svg":
            assert not list(ElementTree.parse(path).iterfind(".//{*}script"))
        elif path.suffix == ".csv":
            cells = pandas.read_csv(path, dtype=str, header=None).fillna("").to_numpy().flat
            assert not any(cell.startswith("=") for cell in cells)


def test_a_later_report_leaves_no_stale_file_and_keeps_the_users_own(tmp_path):
    def report(skill):
        result_of(DATASET, "a", answers_of(DATASET, skill)).save(tmp_path / "results")
        report_on(tmp_path, datasets=on_disk(tmp_path, *DATASETS))
        return (tmp_path / "report/plots/synthetic_accuracy.svg").read_bytes()

    other = result_of(DATASET, "b", answers_of(DATASET, 0.1)).save(tmp_path / "results")
    first, tables = report(0.5), tmp_path / "report/tables"
    assert (report(0.5), (tables / "synthetic_pairs.csv").exists()) == (first, True)
    (tables / "mine.tex").write_text("mine")
    other.unlink()
    assert report(0.9) != first
    assert not (tables / "synthetic_pairs.csv").exists()
    assert (tables / "mine.tex").exists()


def test_latex_escapes_every_special_character():
    assert (
        r"{\belcbcyr =Мадэль\_ў \$x\textasciicircum{}2\$ \& 5\% \#1 \{\textbackslash{}bad\} "
        r"\textasciitilde{}\textless{}a\textgreater{}\textbar{}{[}b{]}-{}-Ł} & $-$25.0 \\"
    ) in as_latex(Table("key", "Title", ["Model", "Gap"], [[AWKWARD, -0.25]]))


@pytest.mark.programs
@pytest.mark.parametrize("packages", ["", r"\usepackage{booktabs,graphicx}"])
def test_every_table_compiles(written, tmp_path, packages):
    tables = [path.read_text(encoding="utf-8") for path in written.files if path.suffix == ".tex"]
    tables.append(as_latex(Table("long", "Long", ["Model", "n"], [["m", n] for n in range(99)])))
    body = "\\clearpage\n".join(tables)
    start = rf"\documentclass{{article}}\usepackage[T2A,T1]{{fontenc}}{packages}\begin{{document}}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert "Float too large" not in done.stdout


@pytest.fixture(scope="module")
def by_tier(tmp_path_factory):
    """A report on core with a model of each tier, one of them under a long name."""
    root, core = tmp_path_factory.mktemp("tiers"), load_dataset("core")
    long_name = "some-organisation/A_very_long-name-of-a-multilingual-model-70B-Instruct-v0.3"
    sizes = {
        "openai:gpt-4o": None,
        long_name: 70 * 10**9,
        "google/mt5-base": None,
        "org/tiny": 10**8,
    }
    for name, parameters in sizes.items():
        made_up(core, name, run={"parameters": parameters}).save(root / "results")
    return report_on(root)


def test_the_table_by_tier_has_the_same_figures_in_every_format(by_tier):
    folder = by_tier.html.parent
    frame = pandas.read_csv(folder / "tables/core_tiers.csv")
    assert [tier[:6] for tier in frame["Tier"]] == [f"Tier {n}" for n in (1, 2, 3, 4)]
    markdown = by_tier.markdown.read_text("utf-8").partition("Scores by tier")[2].partition("#")[0]
    page = by_tier.html.read_text("utf-8").partition('id="core/tiers"')[2].partition("</section")[0]
    latex = (folder / "tables/core_tiers.tex").read_text("utf-8")
    for measure in ("Accuracy", "F1", "Precision", "Recall"):
        for tier, share in zip(frame["Tier"], frame[measure], strict=True):
            assert all(tier in text for text in (markdown, page, latex))
            assert f"|{share:.4f}|" in markdown
            assert all(f"{100 * share:.1f}" in text for text in (page, latex))


def test_no_format_lacks_a_table(by_tier):
    tables, markdown = report_json(by_tier)["tables"], by_tier.markdown.read_text("utf-8")
    for suffix in (".csv", ".tex"):
        assert {path.stem for path in by_tier.files if path.suffix == suffix} == tables.keys()
    for table in tables.values():
        assert f"# {table['title'].partition(':')[0]}" in markdown


@pytest.mark.programs
def test_the_table_by_tier_fits_a_papers_column_at_full_size(by_tier, tmp_path):
    table = (by_tier.html.parent / "tables/core_tiers.tex").read_text("utf-8")
    start = r"\documentclass[11pt]{article}\setlength{\textwidth}{7.7cm}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{table}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert (done.returncode, "Overfull" in done.stdout) == (0, False), done.stdout[-1500:]
    assert r"\resizebox{\ifdim" not in table
