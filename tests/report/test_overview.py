"""The gaps between a dataset and its twins, and the overview of models against editions."""

import re

import pytest

import belcb
from belcb import load_dataset
from belcb.base.statistics import paired
from belcb.building.audit import audit
from belcb.evaluation.options import Setup
from belcb.publishing.tables import NO_RESULTS, SCORES, Tables
from belcb.report.formats.terminal import comparison, plain_group
from belcb.report.gather import gather
from belcb.report.headline import core_scores
from belcb.report.overview import group_boards, overview, twin_section
from support.publishing import made_up, named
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
    return group_boards(gather(results, [result.items for result in results])[0])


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
    assert (row["Loss"], row["p"], row["Items"]) == (expected, expected.p_value, 54)
    assert row["Loss on clean premises"].value == found.clean.difference
    assert {name: score.value for name, score in plot.at("m").items()} == {
        "Belarusian": 36 / 54,
        "English": 1,
    }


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


def on_core(model, skill, names=("words", "frames", "words:en", "frames:en"), **fields):
    """Its skill is that in Belarusian. In English it is always right."""
    return [made_up(load_dataset(n), model, 1 if ":" in n else skill, **fields) for n in names]


def rows_of(table):
    return {row[0]: dict(zip(table.header[1:], row[1:], strict=True)) for row in table.rows}


def test_the_readme_table_has_one_row_for_each_model_with_a_full_score_on_core():
    english = {"setup": Setup(prompt="en"), "prompt_version": "v2"}
    results = [
        *on_core("plain", 0.3),
        *on_core("plain", 1, **english),
        *on_core("no twin", 0.6, ("words", "frames", "words:en")),
        *on_core("half", 1, ("words", "words:en")),
        *on_core("mixed", 1, ("words",)),
        *on_core("mixed", 1, ("frames",), **english),
        *on_core("blind", 1, setup=Setup(without_premise=True)),
    ]
    _, _, first, second, _, note = Tables(results).draw(SCORES).splitlines()
    assert re.fullmatch(r"\|no twin\|\d\d\.\d \(\S+ to \S+\)\|–\|\|", first)
    score = (600 * results[0].metrics["accuracy"] + 360 * results[1].metrics["accuracy"]) / 960
    assert second.startswith(f"|plain|{100 * score:.1f} (")  # Its plainest run, not its best.
    assert "960 items" in note
    assert Tables(results[11:13]).draw(SCORES) == NO_RESULTS


def test_the_overviews_gap_is_that_on_core_in_every_row():
    whole = on_core("whole", 0.3)
    results = [*whole, *on_core("whole", 0, ("commitment", "commitment:en"))]
    results += on_core("half", 0.3, ("words", "words:en"))
    rows = rows_of(overview(group_boards(gather(results)[0])))
    said = {p.id: p.label for result in whole[:2] for p in result.predictions}
    twin = load_dataset("core:en").test
    right = [said[row["original_id"]] == row["label"] for row in twin]
    expected = paired([1] * len(twin), right, [row["article_id"] for row in twin])
    assert (rows["whole"]["Loss against English"], expected.n) == (expected, 900)
    assert (rows["half"]["core"], rows["half"]["Loss against English"]) == (None, None)
    assert "commitment" not in rows["whole"]


def test_the_loss_in_lacinka_is_positive_wherever_it_is_shown():
    results = on_core("m", 1, ("words", "frames"))
    results += [made_up(load_dataset(f"{name}:be-latn"), "m", 0.4) for name in ("words", "frames")]
    found = group_boards(gather(results)[0])
    said = {p.id: p.label for result in results[2:] for p in result.predictions}
    rows = load_dataset("core:be-latn").test
    right = [said[row["id"]] == row["label"] for row in rows]
    expected = paired([1] * len(rows), right, [row["article_id"] for row in rows])
    [(twin, gaps)] = found[0].twin_gaps.items()
    shown = [
        rows_of(overview(found))["m"]["Loss in Łacinka"],
        rows_of(core_scores(found))["m"]["Loss in Łacinka"],
        rows_of(twin_section(twin, gaps)[1])["m"]["Loss"],
    ]
    assert [vars(loss) for loss in shown] == [pytest.approx(vars(expected))] * 3
    assert gaps[0].difference.value == -expected.value < 0
    assert "Accuracy on core less accuracy on core:be-latn." in plain_group(found[0])


def test_the_overview_shows_what_a_score_must_beat():
    rows = rows_of(overview(group_boards(gather(on_core("m", 0.5))[0])))
    assert (next(iter(rows)), list(rows)[-1]) == ("Fresh model reader", "Chance")
    assert rows["Fresh model reader"]["core"].n == 300
    masked = rows["Model reader, the key masked"]["words"].value
    cues = rows["Lookup of cue words"]["frames"].value
    [audited] = (c.value for c in audit(load_dataset("frames")).checks if c.key == "cue_words")
    assert (masked, cues, audited) == pytest.approx((2 / 3, 164 / 360, 164 / 360))
    assert rows["Best shortcut on each part"]["core"].value == pytest.approx(564 / 960)


def test_the_readme_table_tells_namesakes_apart_and_warns_of_the_english_run():
    results = [r for mark in "ab" for r in on_core("m", 0.5, run={"signature": mark * 16})]
    english = load_dataset("words:en")
    results[2] = result_of(
        english, "m", [None] * 546, prompt_version=results[0].prompt_version, run=results[0].run
    )
    text = Tables(results).draw(SCORES)
    assert "|aaaaaaaa, over 5% unread (core:en)|" in text
    assert "|bbbbbbbb|" in text
