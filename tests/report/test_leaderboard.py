import pytest

import belcb
from belcb import load_dataset
from belcb.base.errors import UserError
from belcb.data.dataset import option_labels
from belcb.data.provenance import Provenance, Reading
from belcb.evaluation.options import Setup
from belcb.evaluation.results.record import read_results
from belcb.evaluation.roster import load_roster
from belcb.publishing.tables import Tables
from belcb.report import sections
from belcb.report.model_info import involvement
from support.data import synthetic_dataset
from support.scored import answers_of, boards, result_of, truth


def results_table(dataset, results):
    return Tables(results, [dataset]).draw(dataset.config_name)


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
    assert "FacebookAI/xlm-roberta-base" not in [model.name for model in board.not_run]


def test_a_run_counts_once(dataset):
    plain = result_of(dataset, "m", truth(dataset))
    six = result_of(dataset, "m", truth(dataset), setup=Setup(all_orders=True))
    assert titles(boards(dataset, [plain, six, plain])[0].runs) == ["m [also in six orders]"]


def test_scores_come_from_the_predictions_in_any_order(dataset):
    result = result_of(dataset, "m", truth(dataset)[:60] + [None] * 60)
    result.predictions.reverse()
    (entry,) = boards(dataset, [result])[0].runs
    assert entry.scores.accuracy.value == 0.5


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
    result.items = dataset
    assert boards(dataset, [result]) == []
    with pytest.raises(UserError, match="result of m is damaged"):
        belcb.compare(result, result)


def test_models_share_a_rank_unless_the_gap_is_real(dataset):
    right = truth(dataset)
    results = [
        result_of(dataset, "best", right),
        result_of(dataset, "close", [None, *right[1:]]),
        result_of(dataset, "guesser", answers_of(dataset, 0)),
    ]
    (board,) = boards(dataset, results)
    assert [board.rank(entry) for entry in board.models] == [1, 1, 3]
    assert [gap.significant for gap in board.gaps] == [False, True, True]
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
    assert titles(board.baselines) == [
        "Model reader, premise-blind [30 of 120 items]",
        "Majority label",
    ]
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
    (board,) = boards(
        dataset, [result_of(dataset, model, truth(dataset), confidence=[0.9] * 120, **fields)]
    )
    assert board.models[0].tier == tier


def test_the_models_still_to_run_are_those_that_can_be_run_and_have_not_been(dataset):
    right = truth(dataset)
    results = [
        result_of(dataset, "google/gemma-2-2b-it", right),
        result_of(dataset, "google/gemma-2-9b-it", right, setup=Setup(without_premise=True)),
        result_of(dataset, "bigscience/mt0-base", right),
    ]
    notes = {model.name: model.note for model in boards(dataset, results)[0].not_run}
    runnable = {model.runs_as for model in load_roster()} - {None}
    done = {"google/gemma-2-2b-it", "bigscience/mt0-base"}
    assert set(notes) == runnable - done | {"FacebookAI/xlm-roberta-base"}
    assert notes["google/gemma-2-9b-it"] == "Gated."
    assert notes["FacebookAI/xlm-roberta-base"] == "Needs fine-tuning."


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
        ["---", "---:", "---:", "--", "---:"],
        ["anthropic:claude-x †", "_???_", "1.0000", "±", "0.0000"],
        [
            "[small](https://huggingface.co/org/small) (over 5% unread)",
            "135M",
            "0.5000",
            "±",
            "0.5000",
        ],
        ["models/mine (over 5% unread)", "_???_", "0.0000", "±", "0.0000"],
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


def test_runs_under_several_prompts_share_a_board_and_each_names_its_prompt(dataset):
    def run(name, version, method="letters", **setup):
        fields = {"prompt_version": version, "method": method, "setup": Setup(**setup)}
        return result_of(dataset, name, truth(dataset), confidence=[0.9] * 120, **fields)

    results = [
        run("head", "v1", "inference-head"),
        run("m", "v1"),
        run("m", "v2", prompt="plain"),
        run("m", "v3", prompt="mine.txt"),
        run("m", "v4", prompt="mine.txt"),
        run("m", "v1", "written-answer"),
    ]
    (board,) = boards(dataset, results)
    assert titles(board.runs) == [
        "head",
        "m [prompt mine.txt, version v3]",
        "m [prompt mine.txt, version v4]",
        "m [prompt oz, letters]",
        "m [prompt oz, written-answer]",
        "m [prompt plain]",
    ]
    assert board.prompt_version == "v1"


def test_one_label_or_one_letter_everywhere_is_marked_and_has_no_rank(dataset):
    first = [option_labels(row["options"])[0] for row in dataset.test]
    few = [None if at % 10 else label for at, label in enumerate(truth(dataset))]
    results = [
        result_of(dataset, "label", ["neutral"] * 120),
        result_of(dataset, "letter", first),
        result_of(dataset, "silent", [None] * 120),
        result_of(dataset, "worse", few),
    ]
    (board,) = boards(dataset, results)
    assert {e.name: (e.constant, board.rank(e)) for e in board.models} == {
        "label": ("neutral", None),
        "letter": ("A", None),
        "silent": (None, None),
        "worse": (None, 1),
    }
    assert board.models[0].accuracy.ci95_low is None
    assert "|letter (constant answer)|" in results_table(dataset, results)


@pytest.mark.parametrize(("unread", "flags"), [(6, ()), (7, ("over 5% unread",))])
def test_over_five_per_cent_unread_is_flagged(dataset, unread, flags):
    result = result_of(dataset, "m", [None] * unread + truth(dataset)[unread:])
    assert boards(dataset, [result])[0].runs[0].flags == flags


def test_another_tools_answers_are_marked(dataset):
    result = result_of(dataset, "theirs", truth(dataset), method="predictions")
    assert "|theirs (not run by us)|" in results_table(dataset, [result])


def test_an_ablated_reading_is_a_baseline_named_by_the_recipe():
    words = load_dataset("words")
    labels = {row["id"]: row["label"] for row in words.test}
    words.provenance.readings = [
        Reading(reader="r", with_premise=True, ablated=True, labels=labels)
    ]
    (board,) = boards(words, [result_of(words, "m", truth(words))])
    assert titles(board.baselines) == ["Model reader, the key masked", "Majority label"]
    assert board.baselines[0].method == "recorded reading by r"


def test_people_are_a_baseline_only_where_they_reviewed_a_random_sample(dataset):
    results = [result_of(dataset, "m", truth(dataset))]
    dataset.provenance.review = {"agreement": None}
    assert "Native speakers" not in results_table(dataset, results)
    agreement = {"value": 0.9, "n": 50, "stderr": 0.04, "ci95_low": 0.78, "ci95_high": 0.96}
    dataset.provenance.review = {"agreement": agreement | {"drawn": 60}}
    table = results_table(dataset, results)
    assert "|_Native speakers_|–|0.9000|±|0.0400|" in table
    assert "50 random items, 95% interval 78.0 to 96.0" in table


def test_checkpoints_of_one_training_run_make_a_learning_curve(dataset):
    def checkpoint(run, step, **fields):
        labels = truth(dataset)[:step] + [None] * (120 - step)
        log = {"training_run": run, "training_step": step}
        return result_of(dataset, "model", labels, run=log, **fields)

    results = [checkpoint("a", step) for step in (120, 0, 30)]
    results += [checkpoint("a", 60, setup=Setup(shots=2)), checkpoint("b", 90)]
    (board,) = boards(dataset, results)
    assert len(set(titles(board.runs))) == 5
    plot, table = sections.learning_curves(board)
    assert [(run, step, score.value) for run, step, score in table.rows] == [
        ("a", 0, 0),
        ("a", 30, 0.25),
        ("a", 120, 1),
    ]
    assert (plot.curve, plot.places) == (True, [0, 30, 120])
