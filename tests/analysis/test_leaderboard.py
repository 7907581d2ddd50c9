import pytest

from belcb.analysis.leaderboard import boards, read_results
from belcb.analysis.models import involvement
from belcb.analysis.tables import results_table
from belcb.analysis.tiers import not_run, tier_of
from belcb.dataset import Provenance, Reading
from belcb.errors import UserError
from belcb.evaluation.roster import load_roster
from belcb.results import Setup
from support.data import synthetic_dataset
from support.scored import answers_of, result_of, truth


@pytest.fixture
def dataset():
    return synthetic_dataset(40)


def titles(entries):
    return [entry.title for entry in entries]


def test_only_the_same_items_and_prompt_share_a_board(dataset):
    other, right = synthetic_dataset(40, seed=1), truth(dataset)
    results = [
        result_of(dataset, "trial", right[:9]),
        result_of(dataset, "weak", answers_of(dataset, 0.2)),
        result_of(dataset, "strong", right),
        result_of(dataset, "old prompt", right, prompt_version="v0"),
        result_of(other, "other items", truth(other)),
    ]
    assert [titles(board.runs) for board in boards(dataset, results)] == [
        ["strong", "weak"],
        ["old prompt"],
        ["trial [9 of 120 items]"],
    ]
    table = results_table(dataset, results)
    assert table.count("|Model|") == 2
    assert "trial" not in table
    assert "other items" not in table


def test_a_run_cannot_hide_that_it_is_partial(dataset):
    result = result_of(dataset, "m", truth(dataset)[:9])
    result.dataset.rows = 9
    assert boards(dataset, [result])[0].partial


def test_runs_that_are_not_plain_say_so(dataset):
    right = truth(dataset)
    tuned = {"trained_on": "XNLI", "training": {"base_model": "FacebookAI/xlm-roberta-base"}}
    results = [
        result_of(dataset, "m", right),
        result_of(dataset, "m", right, setup=Setup(shots=5)),
        result_of(dataset, "m", right, setup=Setup(without_premise=True)),
        result_of(dataset, "q", right, run={"quantized": True}),
        result_of(dataset, "tuned", right, run=tuned),
    ]
    (board,) = boards(dataset, results)
    assert titles(board.models) == [
        "m",
        "m [5-shot]",
        "q [quantised]",
        "tuned [based on FacebookAI/xlm-roberta-base, fine-tuned on XNLI]",
    ]
    assert titles(board.baselines) == ["m [premise-blind]", "Majority label"]
    assert "XLM-R-base" not in [model.name for model in not_run(board)]


def test_a_run_counts_once(dataset):
    plain = result_of(dataset, "m", truth(dataset))
    six = result_of(dataset, "m", truth(dataset), setup=Setup(all_orders=True))
    assert titles(boards(dataset, [plain, six, plain])[0].runs) == ["m [also in six orders]"]


def test_scores_come_from_the_predictions_in_any_order(dataset):
    result = result_of(dataset, "m", truth(dataset)[:60] + [None] * 60)
    result.metrics["accuracy"] = 0.99
    result.predictions.reverse()
    (entry,) = boards(dataset, [result])[0].runs
    assert entry.scores.accuracy.value == 0.5
    assert entry.warnings == ["The file says accuracy 0.9900; its predictions give 0.5000."]


@pytest.mark.parametrize(
    "damage",
    [
        {"index": 0},
        {"index": 999},
        {"id": "x"},
        {"logprobs": [0.0]},
        {"orders": [None]},
        {"logprobs": [float("nan"), 0, 0]},
    ],
)
def test_predictions_that_do_not_fit_the_rows_are_refused(dataset, damage):
    result = result_of(dataset, "m", truth(dataset))
    result.predictions[1] = result.predictions[1].model_copy(update=damage)
    with pytest.raises(UserError, match="result of m is damaged"):
        boards(dataset, [result])


def test_models_share_a_rank_unless_the_gap_is_real(dataset):
    right = truth(dataset)
    results = [
        result_of(dataset, "best", right),
        result_of(dataset, "close", [None, *right[1:]]),
        result_of(dataset, "guesser", answers_of(dataset, 0)),
    ]
    (board,) = boards(dataset, results)
    assert [board.rank(entry) for entry in board.models] == [1, 1, 3]
    assert [gap.real for gap in board.gaps] == [False, True, True]
    assert [entry.above_chance for entry in board.models] == [True, True, False]
    assert board.gaps[0].difference.value == pytest.approx(1 / 120)


def test_most_missed_counts_models_and_not_baselines(dataset):
    right = truth(dataset)
    results = [result_of(dataset, f"m{n}", right[:-n] + [None] * n) for n in (1, 2, 3)]
    results.append(result_of(dataset, "m", [None] * 120, setup=Setup(without_premise=True)))
    (board,) = boards(dataset, results)
    assert [(row["index"], count) for row, count in board.most_missed] == [(119, 3), (118, 2)]


def test_a_blind_reading_is_a_baseline_on_the_test_rows_it_covers(dataset):
    rows = dataset.test[:30] + dataset.splits["validation"]
    labels = {row["id"]: row["label"] if at < 12 else None for at, row in enumerate(rows)}
    dataset.provenance.readings = [
        Reading(reader="blind", with_premise=False, labels=labels),
        Reading(reader="sighted", with_premise=True, labels=labels),
    ]
    (board,) = boards(dataset, [result_of(dataset, "m", truth(dataset))])
    assert titles(board.baselines) == ["blind [premise-blind, 30 of 120 items]", "Majority label"]
    assert board.baselines[0].scores.accuracy.value == 0.4


def test_the_majority_baseline_follows_unbalanced_labels(dataset):
    dataset.splits["test"] = [r for r in dataset.test if r["label"] == "neutral" or r["index"] < 30]
    (majority,) = boards(dataset, [result_of(dataset, "m", truth(dataset))])[0].baselines
    assert majority.method == "always neutral"
    assert majority.scores.accuracy.value == pytest.approx(40 / 60)


@pytest.mark.parametrize(
    ("model", "marks"),
    [
        ("exchange:claude-agent", ["validated the data"]),
        ("anthropic:claude-opus-5-6", ["validator's family"]),
        ("openai:anthropic/Claude-Sonnet-5-6", ["validator's family"]),
        ("openai:gpt-6-luna", ["wrote the data"]),
        ("openai:gpt-4o", ["writer's family"]),
        ("openai:o3-mini", ["writer's family"]),
        ("openai:Qwen/Qwen2.5-7B-Instruct", []),
        ("openai-community/gpt2", []),
        ("EleutherAI/gpt-neo-125m", []),
    ],
)
def test_makers_of_the_data_and_their_families_are_marked(model, marks):
    made = Provenance(name="d", writers=["openai:gpt-6-luna"], validators=["exchange:claude-agent"])
    assert involvement([model], made) == marks


def test_a_chosen_name_does_not_hide_the_family(dataset):
    dataset.provenance.writers = ["exchange:claude-agent"]
    result = result_of(dataset, "mine", truth(dataset), run={"served_by": ["claude-opus-5-6"]})
    assert boards(dataset, [result])[0].runs[0].marks == ("writer's family",)


@pytest.mark.parametrize(
    ("model", "fields", "tier"),
    [
        ("anthropic:claude-next", {}, 1),
        ("openai:Qwen/Qwen2.5-72B-Instruct", {}, 2),
        ("org/large", {"run": {"parameters": 14 * 10**9}}, 2),
        ("org/nli", {"method": "inference-head", "run": {"parameters": 10**8}}, 3),
        ("google/flan-t5-base", {"method": "decoder-letter-likelihood"}, 3),
        ("google/gemma-2-2b-it@main", {}, 4),
        ("org/small", {"run": {"parameters": 10**8}}, 4),
        ("openai:my-server", {}, None),
    ],
)
def test_tiers(dataset, model, fields, tier):
    (board,) = boards(dataset, [result_of(dataset, model, truth(dataset), **fields)])
    assert tier_of(board.models[0]) == tier


def test_roster_models_stay_listed_until_they_themselves_are_run(dataset):
    right = truth(dataset)
    results = [
        result_of(dataset, "google/gemma-2-2b-it", right),
        result_of(dataset, "google/gemma-2-9b-it", right, setup=Setup(without_premise=True)),
        result_of(dataset, "bigscience/mt0-base", right),
    ]
    notes = {model.name: model.note for model in not_run(boards(dataset, results)[0])}
    assert set(notes) == {model.name for model in load_roster()} - {"Gemma-2-2B"}
    assert "bigscience/mt0-base is on the board in its place" in notes["mT5-base"]


def test_the_table_has_oz_evals_columns_first():
    dataset = synthetic_dataset(2)
    dataset.provenance.writers = ["exchange:claude-agent"]
    run = {"parameters": 134_515_008, "revision": "abc"}
    results = [
        result_of(dataset, "org/small", truth(dataset)[:3] + [None] * 3, run=run),
        result_of(dataset, "anthropic:claude-x", truth(dataset)),
        result_of(dataset, "models/mine", [None] * 6),
    ]
    lines = results_table(dataset, results).splitlines()
    assert [line.split("|")[1:6] for line in lines[:7]] == [
        ["Model", "Size", "Accuracy", " ", "Stderr"],
        ["-------", "---:", "-------:", "--", "-----:"],
        ["anthropic:claude-x †", "_???_", "1.0000", "±", "0.0000"],
        ["[small](https://huggingface.co/org/small)", "135M", "0.5000", "±", "0.5000"],
        ["models/mine", "_???_", "0.0000", "±", "0.0000"],
        ["_Majority label_", "–", "0.3333", "±", "0.0000"],
        ["_Chance_", "–", "0.3333", " ", "–"],
    ]
    assert lines[-1].startswith("† ")


def test_no_results_give_no_table(dataset):
    assert results_table(dataset, []) == "No model has been scored on these items yet."


def test_read_results_takes_subfolders_and_skips_other_files(dataset, tmp_path):
    result = result_of(dataset, "m", truth(dataset))
    result.save(tmp_path / "open")
    for name in ("README.md", "._copy.json"):
        (tmp_path / name).write_text("not a result")
    assert read_results(tmp_path) == [result]
    assert read_results(tmp_path / "missing") == []
    (tmp_path / "broken.json").write_text("{")
    with pytest.raises(UserError, match=r"broken\.json is not a result file"):
        read_results(tmp_path)
