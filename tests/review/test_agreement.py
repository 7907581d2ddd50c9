import random
from statistics import fmean

import pytest
from statsmodels.api import OLS
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from belcb.base.journal import Journal
from belcb.building.candidates import Candidate, CandidatePool
from belcb.building.review import sheets
from belcb.building.review.records import Import, Mark, ReviewAnswer, Reviews, Sheet, sheet_items
from belcb.building.review.summary import nominal_alpha, sample_agreement
from support.data import synthetic_groups
from support.reviewing import ids


def test_alpha_matches_krippendorffs_worked_examples():
    """Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability": examples A, B and C."""
    binary = ["0100000010", "1110010000"]
    nominal = ["aabbdcccedda", "babbbccceddd"]
    with_gaps = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    for coders, alpha in ((binary, 0.095), (nominal, 0.692), (with_gaps, 0.743)):
        units = [[value for value in unit if value != "."] for unit in zip(*coders, strict=True)]
        assert nominal_alpha(units) == pytest.approx(alpha, abs=0.0005)


@pytest.mark.parametrize("seed", range(10))
def test_on_complete_data_alpha_is_fleiss_kappa_with_a_small_sample_correction(seed):
    rng = random.Random(seed)
    raters, count = rng.randint(2, 5), rng.randint(5, 40)
    units = [rng.choices([0, 1, 2, n % 3, n % 3], k=raters) for n in range(count)]
    kappa = fleiss_kappa(aggregate_raters(units)[0])
    assert nominal_alpha(units) == pytest.approx(kappa + (1 - kappa) / (raters * count))


@pytest.mark.parametrize("units", [[], [["a"], ["b"]], [["a", "a"], ["a", "a"]]])
def test_alpha_is_undefined_without_pairs_or_without_variety(units):
    assert nominal_alpha(units) is None


def test_alpha_is_between_people_on_the_items_they_share(desk):
    first, second = desk.sheets(reviewers=2, overlap=6)
    desk.answer(first, "a")
    assert desk.status()["alpha"] == {"value": None, "n": 0}
    desk.answer(second, "b", wrong=[next(item for item in ids(first) if item in ids(second))])
    found = desk.status()
    # 12 values split 3, 4 and 5, with one unlike unit: 1 - 11 * 2 / (144 - 50).
    assert found["alpha"] == {"value": pytest.approx(1 - 22 / 94), "n": 6}
    assert (found["reviewed"], found["reviewed_twice"], found["answers"]) == (36, 6, 42)
    assert found["agreement"]["value"] == pytest.approx(35.5 / 36)


def test_the_error_is_clustered_by_article(desk):
    rows = desk.sheet()
    wrong = ids(desk.dataset.test[:7])
    desk.answer(rows, wrong=wrong)
    right = [float(row["id"] not in wrong) for row in desk.dataset.test]
    articles = [int(row["article_id"].partition(":")[2]) for row in desk.dataset.test]
    fit = OLS(right, [1] * 36).fit(cov_type="cluster", cov_kwds={"groups": articles})
    found = desk.status()["agreement"]
    assert (found["value"], found["stderr"]) == pytest.approx((29 / 36, fit.bse[0]))
    assert found["ci95_low"] < 29 / 36 < found["ci95_high"] < 1


def test_the_interval_covers_the_true_agreement():
    groups = synthetic_groups(150)
    pool, built = list(sheet_items(groups).values()), CandidatePool(None, [*map(Candidate, groups)])
    frame = [entry.id for entry in pool]
    wrong = set(frame[:24] + random.Random(0).sample(frame[24:], 21))
    found = []
    for seed in range(200):
        sheet = Sheet(entries=sheets.sample(pool, 60, random.Random(seed)), drawn_from=frame)
        marks = {e.id: Mark("unclear" if e.id in wrong else e.label) for e in sheet.entries}
        with Journal(None) as journal:
            reviews = Reviews(journal, built)
            reviews.add_sheets([sheet])
            answers = [ReviewAnswer("a", sheet.key, item, mark) for item, mark in marks.items()]
            reviews.add(Import(name="a", answers=answers))
            found.append(sample_agreement(Reviews(journal, built), frame))
    assert fmean(f["value"] for f in found) == pytest.approx(0.9, abs=0.01)
    assert fmean(f["ci95_low"] <= 0.9 <= f["ci95_high"] for f in found) >= 0.93


def test_agreement_stays_as_drawn_when_rejected_groups_leave(desk):
    rows = desk.sheet(sample=12)
    desk.answer(rows, wrong=ids(rows[:3]), unnatural=ids(rows[3:4]))
    before = desk.status()["agreement"]
    assert (before["value"], before["unnatural"], before["n"]) == (9 / 12, 1 / 12, 12)
    dataset = desk.build()
    assert set(ids(rows[:4])).isdisjoint(ids(dataset.test))
    assert dataset.provenance.review["agreement"] == before | {"represents": 24}
    assert desk.status()["agreement"] == before | {"represents": 24}
    assert "Agreement with the labels: 75.0% (95% interval" in desk.card
    assert "outside that figure: 12." in desk.card


def test_agreement_stays_as_drawn_when_most_of_the_sample_is_rewritten(desk):
    rows = desk.sheet(sample=3)
    desk.answer(rows, wrong=ids(rows[:2]))
    for item in ids(rows[:2]):
        desk.rewrite(item)
    assert desk.status()["agreement"]["value"] == pytest.approx(1 / 3)


def test_chosen_items_count_for_coverage_and_never_for_agreement(desk):
    desk.answer(desk.sheet(disputed=True))
    assert desk.status()["agreement"] is None
    sample = desk.sheet(sample=12)
    desk.answer(sample, wrong=ids(sample[:1]), blank=ids(sample[8:]))
    before = desk.status()["agreement"]
    assert (before["value"], before["n"], before["drawn"]) == (7 / 8, 8, 12)
    rest = desk.sheet(unreviewed=True)
    desk.answer(rest, "b", wrong=ids(rest))
    assert (desk.status()["agreement"], desk.status()["reviewed"]) == (before, 36)


def test_answers_to_items_that_were_never_drawn_give_no_agreement(desk):
    done = desk.take([{"id": i, "Метка": desk.word(i)} for i in ids(desk.dataset.test[:5])])
    assert "never exported" in done.warnings[0]
    assert (desk.status()["reviewed"], desk.status()["agreement"]) == (5, None)


def test_unclear_disagrees_with_the_label(desk):
    rows = desk.fill(desk.sheet(sample=4))
    rows[0]["Метка"] = "Незразумела"
    desk.take(rows)
    assert desk.status()["agreement"]["value"] == 3 / 4


def test_a_review_of_one_dataset_says_nothing_of_the_next_in_that_workspace(desk):
    desk.answer(desk.sheet())
    assert desk.with_edition(seed=1).dataset.provenance.review == {}
    desk.answer(desk.sheet(disputed=True))
    assert desk.build().provenance.review["agreement"] is None
