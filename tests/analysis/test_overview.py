"""The gaps between a dataset and its twins, and the overview of models against editions."""

import pytest

import belcb
from belcb.analysis.markdown import NO_RESULTS, overview_table
from belcb.analysis.overview import editions, overview, twin_section
from belcb.analysis.report import gather
from belcb.analysis.summary_text import comparison
from belcb.options import Setup
from belcb.statistics import paired
from support.publishing import named
from support.scored import result_of, truth, twin_of


@pytest.fixture
def dataset():
    """Its first five groups have a garbled premise."""
    made = named("words", 20)
    for row in made.test:
        row["premise_quality"] = "garbled" if row["index"] < 15 else "clean"
    return made


def missing(dataset, misses, model="m", **fields):
    """It gives a wrong label for the first `misses` items."""
    labels = truth(dataset)
    labels[:misses] = ["entailment" if x == "neutral" else "neutral" for x in labels[:misses]]
    result = result_of(dataset, model, labels, **fields)
    result.items = dataset
    return result


def arranged(*results):
    return editions(gather(results, [result.items for result in results])[0])


def test_the_gap_is_paired_on_the_shared_items_and_given_on_clean_premises_too(dataset):
    twin = twin_of(dataset, without=6)
    ours, theirs = missing(dataset, 24), missing(twin, 0)
    articles = [row["article_id"] for row in twin.test]
    expected = paired([1] * 54, [0] * 18 + [1] * 36, articles)
    found = belcb.compare(theirs, ours)
    assert (found.difference, found.n) == (pytest.approx(18 / 54), 54)
    assert (found.ci95_low, found.p) == (expected.ci95_low, expected.p_value)
    assert (found.clean.difference, found.clean.n, found.notes) == (pytest.approx(9 / 45), 45, ())
    assert "On the 45 with a clean premise: +0.200" in comparison(found)

    [edition] = arranged(theirs, ours)
    assert [board.key for board in edition.boards] == ["words", "words-en"]
    [(board, gaps)] = edition.twin_gaps.items()
    plot, table = twin_section(board, gaps)
    row = dict(zip(table.header, *table.rows, strict=True))
    assert (row["Gap"], row["p"], row["Items"]) == (expected, expected.p_value, 54)
    assert row["Gap on clean premises"].value == found.clean.difference
    assert (list(plot.series), plot.at("m")) == (["Belarusian", "English"], [36 / 54, 1])


@pytest.mark.parametrize(
    "other",
    [
        {"model": "n"},
        {"setup": Setup(shots=2)},
        {"setup": Setup(prompt="plain"), "prompt_version": "v2"},
        {"prompt_version": "v0"},
        {"method": "written-answer"},
        {"run": {"dtype": "bfloat16"}},
        {"run": {"revision": "later"}},
    ],
)
def test_runs_that_differ_in_more_than_the_dataset_are_not_paired(dataset, other):
    results = missing(dataset, 24), missing(twin_of(dataset), 0, **other)
    assert arranged(*results)[0].twin_gaps == {}
    assert "differ in more than the dataset" in comparison(belcb.compare(*results))


def test_a_partial_run_is_paired_and_marked_and_stays_out_of_the_overview(dataset):
    twin = twin_of(dataset)
    trial = result_of(twin, "m", truth(twin)[:12])
    trial.items = twin
    found = arranged(missing(dataset, 6), trial)
    [[gap]] = found[0].twin_gaps.values()
    assert (gap.original.title, gap.difference.value) == ("m [12 of 60 items]", 0.5)
    assert overview(found).header == ["Model", "words"]


def test_two_twins_without_their_original_have_no_gap(dataset):
    [edition] = arranged(*(missing(twin_of(dataset, code), 3) for code in ("en", "ru")))
    assert (len(edition.boards), edition.twin_gaps) == (2, {})


def test_namesakes_keep_their_own_sections_and_files(dataset):
    found = arranged(missing(dataset, 0), missing(named("words", seed=1), 0))
    assert [[board.key for board in e.boards] for e in found] == [["words"], ["words--2"]]


def test_the_readme_table_has_a_row_a_way_of_asking_and_a_column_a_benchmark(dataset):
    frames, mine = named("frames", 10, seed=1), named("mine", seed=2)
    english = twin_of(dataset), twin_of(frames)
    plain = {"setup": Setup(prompt="plain"), "prompt_version": "v2"}
    results = [
        *(missing(own, 0) for own in (*english, mine)),
        missing(twin_of(dataset, "ru"), 60),
        missing(dataset, 12),
        missing(frames, 15),
        missing(dataset, 6, **plain),
        missing(dataset, 0, setup=Setup(without_premise=True)),
        *(result_of(own, "same", ["neutral"] * 60) for own in (dataset, english[0])),
    ]
    articles = [row["article_id"] for own in (frames, dataset) for row in own.test]
    gap = paired([1] * 90, [0] * 15 + [1] * 15 + [0] * 12 + [1] * 48, articles)
    span = f"{100 * gap.ci95_low:+.1f} to {100 * gap.ci95_high:+.1f}"
    table = overview_table(results, [dataset, frames, *english])
    assert table.replace("\\", "").splitlines()[:6] == [
        "|Model|words|frames|Gap to English|Gap on|Notes|",
        "|---|---:|---:|---:|---|---|",
        "|m [prompt plain]|90.0|–|–|||",
        f"|m [prompt oz]|80.0|50.0|+30.0 ({span})|words, frames||",
        "|same [prompt oz]|33.3|–|–||constant answer|",
        "|Chance|33.3|33.3|–|||",
    ]
    assert overview_table([missing(mine, 0)]) == NO_RESULTS
