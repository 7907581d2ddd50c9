"""`report`, `compare` and `submit` refuse the same results."""

import pytest

import belcb
from belcb.base.errors import UserError
from belcb.evaluation.options import Setup
from belcb.evaluation.prompt import load_prompt
from belcb.evaluation.results.check import find_damage, metrics_of
from belcb.publishing.verify import verified
from belcb.report.formats.as_json import report_json
from belcb.report.formats.terminal import summary
from belcb.report.gather import gather
from belcb.report.write import report_on
from support.data import synthetic_dataset, write_synthetic
from support.publishing import made_up
from support.scored import result_of, truth

DATASET = synthetic_dataset(10)


def sound(method="letter-likelihood", **fields):
    result = made_up(DATASET, skill=0.1, confidence=[0.8] * 30, method=method, **fields)
    result.items = DATASET
    return result


def corrected(logprobs=lambda given: given):
    """Every wrong label is made right, and the metrics are made to fit."""

    def edit(result):
        for prediction, label in zip(result.predictions, truth(DATASET), strict=True):
            if prediction.label != label:
                prediction.label, prediction.logprobs = label, logprobs(prediction.logprobs)
        result.metrics = metrics_of(result.predictions, DATASET)

    return edit


def raised(amount):
    def edit(result):
        result.predictions[2].logprobs = [x + amount for x in result.predictions[2].logprobs]

    return edit


@pytest.mark.parametrize("method", ["letter-likelihood", "inference-head", "top-logprobs"])
@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (corrected(), "not the one that its logprobs"),
        (corrected(lambda _: None), "lacks the logprobs"),
        (corrected(lambda _: [None] * 3), "lacks the logprobs"),
        (lambda r: [setattr(p, "logprobs", None) for p in r.predictions], "lacks the logprobs"),
        (lambda r: setattr(r, "model", " "), "names no model"),
        (raised(5), "malformed logprobs"),
        (raised(float("nan")), "malformed logprobs"),
        (lambda r: setattr(r.predictions[0], "label", "not_entailment"), "impossible label"),
        (lambda r: r.metrics.update(accuracy=0.99), "states accuracy 0.99"),
    ],
)
def test_an_edited_result_is_refused_everywhere_for_the_same_cause(method, edit, cause):
    result = sound(method)
    assert find_damage(result, DATASET) is None
    edit(result)
    boards, [gone] = gather([result], [DATASET])
    assert (boards, cause in gone.reason) == ([], True)
    with pytest.raises(UserError, match=cause):
        belcb.compare(sound(), result)
    with pytest.raises(UserError, match=cause):
        verified(result, DATASET)


def test_an_api_run_may_lack_logprobs_where_it_read_the_text_and_may_round():
    result = sound("top-logprobs", run={"read_from_text": 1})
    first, second, third = result.predictions[:3]
    first.logprobs, second.logprobs = None, [1e-4 if x > -1 else None for x in second.logprobs]
    assert find_damage(result, DATASET) is None
    third.logprobs = None
    assert "lacks the logprobs" in find_damage(result, DATASET)


def test_a_result_can_be_submitted_under_any_of_our_prompts_and_no_other():
    setup = Setup(prompt="plain", method="label-words")
    version = load_prompt(setup.prompt, setup.method).version
    assert verified(sound(setup=setup, prompt_version=version), DATASET).setup == setup
    with pytest.raises(UserError, match=f"the benchmark's is {version}"):
        verified(sound(setup=setup), DATASET)
    with pytest.raises(UserError, match="prompt of your own"):
        verified(sound(setup=Setup(prompt="mine.txt")), DATASET)


def test_of_two_different_results_of_one_run_the_newer_is_shown_and_the_other_listed(tmp_path):
    write_synthetic(tmp_path / "dataset")
    older = sound(run={"date": "2026-01-01"}).save(tmp_path / "results/a")
    newer = sound(run={"date": "2026-02-01"})
    newer.predictions[0].label = newer.predictions[0].logprobs = None
    newer.metrics = metrics_of(newer.predictions, DATASET)
    for folder in ("b", "copy"):
        newer.save(tmp_path / "results" / folder)
    written = report_on(tmp_path)
    [[shown]], [gone] = [board.runs for board in written.boards], written.left_out
    assert shown.labels[0] is None
    assert f"{older} is the same run as {shown.result.path}" in gone.reason


def test_with_no_answers_no_item_keeps_its_label_in_the_summary_or_the_report(tmp_path):
    write_synthetic(tmp_path / "dataset")
    result = result_of(DATASET, "m", [None] * 30, setup=Setup(all_orders=True))
    for prediction in result.predictions:
        prediction.orders = [None] * 6
    result.save(tmp_path / "results")
    assert "0 of 30 items keep their label" in summary(result)
    assert "Over 5% of the answers are unread" in summary(result)
    [model] = report_json(report_on(tmp_path))["boards"][0]["models"]
    assert (model["orders"]["stable"]["value"], model["rank"]) == (0, None)
