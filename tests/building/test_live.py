import json
import os
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import datasets
import pytest

from belcb import build
from belcb.base.errors import Pending, UserError
from belcb.base.paths import Workspace
from belcb.building.editions.store import last_build
from belcb.building.selection import select
from belcb.data.items import BELARUSIAN, LABELS
from support import writers
from support.publishing import belcb
from support.services import Failure, OpenAIServer, Said


def counts(rows, *columns):
    return set(Counter(tuple(row[c] for c in columns) for row in rows).values())


def test_defaults_give_a_balanced_dataset_that_datasets_loads(run, workspace, gpt, claude):
    built = run(per_label=12)
    loaded = datasets.load_dataset(str(workspace.dataset), split="test", cache_dir=workspace.root)
    assert loaded.column_names[:5] == ["index", "questions", "options", "answer", "answer_index"]
    assert loaded.to_list() == built.dataset.test
    assert counts(loaded, "label", "source") == {6}
    assert counts(loaded, "label", "answer") == {4}
    for row in loaded:
        assert row["label"] == writers.label_of(row["hypothesis"])
        assert row["options"][row["answer_index"]] == BELARUSIAN[row["label"]]
    assert {body["model"] for body in gpt.bodies} == {"gpt-6-sol"}
    assert {body["model"] for body in claude.bodies} == {"claude-sonnet-5-5"}


def test_the_validator_sees_no_label_and_no_sibling(run, claude):
    run()
    for prompt in claude.prompts:
        shown = writers.units(prompt)
        assert all(set(unit) == {"index", "paragraph", "hypothesis"} for unit in shown)
        assert len({unit["paragraph"] for unit in shown}) == len(shown)


def test_top_up_reaches_the_size_and_the_funnel_adds_up(run, claude, workspace):
    claude.answer = partial(writers.read, doubt=0.25)
    dataset = run(per_label=10, top="validation_per_label = 4", articles=(60, 60)).dataset
    assert counts(dataset.test, "label", "source") == {5}
    assert counts(dataset.splits["validation"], "label") == {4}
    funnel = dataset.provenance.funnel
    assert funnel.dropped["validator disagreed"] > 30
    assert funnel.written == sum(funnel.dropped.values()) + funnel.reserve + 30 + 12
    assert funnel.written == 3 * len(last_build(workspace).candidates)
    assert all(writers.chance(row["hypothesis"]) >= 0.25 for row in dataset.test)
    test, validation = ({row["article_id"] for row in rows} for rows in dataset.splits.values())
    assert test.isdisjoint(validation)


def test_a_finished_build_makes_no_request_and_needs_no_key(run, claude, monkeypatch):
    claude.answer = partial(writers.read, doubt=0.2)
    first = run()
    monkeypatch.delenv("OPENAI_API_KEY")
    again = run()
    assert (again.requests, again.dataset) == (0, first.dataset)


def test_growing_or_rebatching_pays_for_no_passage_twice(run, gpt):
    run(per_label=6)
    run(per_label=14, generator="batch_size = 3")
    assert counts([unit for p in gpt.prompts for unit in writers.units(p)], "paragraph") == {1}


def test_a_killed_build_loses_only_requests_in_flight(tmp_path, gpt, claude):
    config = str(writers.write_config(tmp_path, per_label=20, validator="concurrency = 2"))
    whole = build(config, tmp_path / "whole")
    needed, halfway, killed = claude.calls, threading.Event(), threading.Event()

    def stall(prompt):
        if claude.calls > needed * 1.5 and not killed.is_set():
            halfway.set()
            killed.wait(60)
        return writers.read(prompt)

    claude.answer = stall
    command = [sys.executable, "-m", "belcb", "build", config, "--out", tmp_path / "cut"]
    with subprocess.Popen(command, env=os.environ) as process:
        assert halfway.wait(120)
        process.kill()
    killed.set()
    assert not (tmp_path / "cut" / "dataset").exists()
    assert build(config, tmp_path / "cut").dataset == whole.dataset
    assert claude.calls <= 2 * needed + 2


def test_a_cut_off_reply_is_retried_smaller_with_more_room(run, gpt):
    def answer(prompt):
        text = writers.write(prompt)
        return (
            Said(text[: len(text) * 3 // 4], "length") if len(writers.units(prompt)) > 1 else text
        )

    gpt.answer = answer
    dataset = run().dataset
    assert len(dataset.test) == 18
    assert dataset.provenance.funnel.dropped == {}


def test_a_spent_quota_stops_the_build_and_it_resumes(run, claude):
    claude.faults = {3: Failure(402, "Your credit balance is too low.")}
    with pytest.raises(UserError, match="credit balance"):
        run(validator="concurrency = 1")
    assert claude.calls == 3
    assert len(run(validator="concurrency = 1").dataset.test) == 18
    assert len(claude.prompts) == len(set(claude.prompts))


def test_a_reply_that_stays_unusable_costs_one_group(run, gpt):
    victim = []

    def answer(prompt):
        victim.append(writers.units(prompt)[0]["paragraph"])
        answers = json.loads(writers.write(prompt))["items"]
        pairs = zip(answers, writers.units(prompt), strict=True)
        return writers.reply([a for a, unit in pairs if unit["paragraph"] != victim[0]])

    gpt.answer = answer
    dataset = run().dataset
    assert (len(dataset.test), dataset.provenance.funnel.unanswered) == (18, 1)
    assert sum(victim[0] in prompt for prompt in gpt.prompts) == 3
    assert run().requests == 0


def test_a_group_that_fails_a_check_is_not_sent_to_the_validator(run, gpt, claude):
    def answer(prompt):
        answers = json.loads(writers.write(prompt))["items"]
        if len(answers) == 5:
            answers[0]["neutral"] = "Эта женщина никогда не работала в нашей библиотеке."
        return writers.reply(answers)

    gpt.answer = answer
    assert run().dataset.provenance.funnel.dropped == {"hypothesis not Belarusian": 3}
    assert not any("женщина" in prompt for prompt in claude.prompts)


def test_too_few_passages_are_refused_before_any_request(run, gpt):
    with pytest.raises(UserError, match="10 usable passages, 2 short"):
        run(per_label=12, articles=(5, 5))
    assert gpt.calls == 0


def test_spent_sources_write_no_short_dataset(run, claude, workspace):
    claude.answer = partial(writers.read, doubt=0.3)
    with pytest.raises(UserError, match=r"test split lacks \d+ of each label"):
        run(per_label=12, articles=(7, 7))
    assert not workspace.dataset.exists()


def test_other_sources_make_up_for_a_small_one(run):
    rows = run(per_label=10, articles=(2, 40)).dataset.test
    assert Counter(row["source"] for row in rows) == {"wikipedia": 6, "news": 24}


def test_a_build_that_yields_nothing_stops_after_one_round(run, gpt, claude):
    claude.answer = partial(writers.read, doubt=1)
    with pytest.raises(UserError, match=r"added nothing.*validator disagreed"):
        run(per_label=20, articles=(200, 200))
    assert gpt.calls == 6


def test_a_missing_validator_key_is_found_before_the_writer_is_paid(run, gpt, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(UserError, match="ANTHROPIC_API_KEY"):
        run()
    assert gpt.calls == 0


@pytest.mark.parametrize("drop", [True, False])
def test_guessed_groups_are_dropped_or_chosen_last(run, gpt, workspace, drop):
    def answer(prompt):
        shown = writers.units(prompt)
        if "paragraph" in shown[0]:
            return writers.write(prompt)
        words = [BELARUSIAN[LABELS[int(3 * writers.chance(u["hypothesis"]))]] for u in shown]
        return writers.reply([{"index": n, "label": word} for n, word in enumerate(words, 1)])

    gpt.answer = answer
    run(per_label=10, top="oversample = 3", end=f"[guesser]\ndrop = {str(drop).lower()}")
    fates = {status for c, status in select(last_build(workspace)).status.items() if c.guessed}
    assert fates == {"guessed without the premise" if drop else "reserve"}


def test_both_validators_must_agree(run, gpt):
    def answer(prompt):
        validating = "hypothesis" in writers.units(prompt)[0]
        return writers.read(prompt, doubt=0.2) if validating else writers.write(prompt)

    gpt.answer = answer
    dataset = run(end='[second_validator]\nmodel = "openai:gpt-6-luna"').dataset
    assert dataset.provenance.validators == ["anthropic:claude-sonnet-5-5", "openai:gpt-6-luna"]
    assert all(writers.chance(row["hypothesis"]) >= 0.2 for row in dataset.test)


def test_a_dry_run_counts_the_requests_and_spends_nothing(run, tmp_path, workspace, gpt, claude):
    config = writers.write_config(tmp_path, per_label=16)
    dry_run = partial(belcb, "build", config, "--out", workspace.root, "--dry-run", "--json")
    stages = dry_run().json["stages"]
    assert gpt.calls == 0
    assert not workspace.root.exists()
    assert all(stage["cost_usd"] > 0 for stage in stages)
    run(per_label=16)
    assert [stage["requests"] for stage in stages] == [gpt.calls, claude.calls] == [4, 12]
    assert dry_run().json["stages"] == []


def test_a_dry_run_counts_earlier_spending_against_the_cap(run, tmp_path, workspace):
    def dry_run(*options, per_label, max_cost_usd=100):
        config = writers.write_config(tmp_path, per_label, top=f"max_cost_usd = {max_cost_usd}")
        return belcb("build", config, "--out", workspace.root, "--dry-run", *options)

    spent = run(per_label=8).spent_usd
    rest = dry_run("--json", per_label=16).json["cost_usd"]
    assert dry_run(per_label=16, max_cost_usd=rest + spent / 2).out.splitlines()[-1] == (
        f"With the ${spent:.2f} already spent, this is above max_cost_usd, "
        f"so it will stop at ${rest + spent / 2:.2f}."
    )
    assert "max_cost_usd" not in dry_run(per_label=16, max_cost_usd=rest + spent * 2).out
    assert "max_cost_usd" not in dry_run(per_label=8, max_cost_usd=spent / 2).out


def test_exchange_files_keep_siblings_apart(run, workspace):
    answerers = {"generate": writers.write, "validate": writers.read}
    models = {"generator": 'model = "exchange:ann"', "validator": 'model = "exchange:bob"'}
    for (stage, answer), lanes in zip(answerers.items(), (1, 3), strict=True):
        with pytest.raises(Pending) as waiting:
            run(**models)
        assert len(waiting.value.files) == lanes
        for path in workspace.exchange.glob(f"{stage}-*/requests-*.jsonl"):
            requests = [json.loads(line) for line in path.read_bytes().splitlines()]
            shown = [unit for r in requests for unit in writers.units(r["prompt"])]
            assert counts(shown, "paragraph") == {1}
            lines = [json.dumps({"id": r["id"], "reply": answer(r["prompt"])}) for r in requests]
            path.with_name(path.name.replace("requests", "replies")).write_text("\n".join(lines))
    row = run(**models).dataset.test[0]
    assert (row["writer"], row["validator"]) == ("exchange:ann", "exchange:bob")


@pytest.mark.parametrize("stage", ["generator", "validator"])
@pytest.mark.parametrize(("per_label", "size"), [(14, 5), (26, 5), (20, 3)])
def test_a_stage_cut_short_keeps_its_answers_under_another_config(
    run, gpt, claude, stage, per_label, size
):
    server = gpt if stage == "generator" else claude
    server.faults = {5: Failure(401, "The key was revoked.")}
    with pytest.raises(UserError, match="key was refused"):
        run(per_label=20, **{stage: "concurrency = 1"})
    assert len(server.prompts) == 4
    rows = run(per_label=per_label, **{stage: f"batch_size = {size}"}).dataset.test
    units = [unit for prompt in server.prompts for unit in writers.units(prompt)]
    assert counts([{"hypothesis": "", **unit} for unit in units], "paragraph", "hypothesis") == {1}
    assert all(row["label"] == writers.label_of(row["hypothesis"]) for row in rows)
    assert all(
        row["hypothesis"] == writers.hypothesis(row["premise"], row["label"]) for row in rows
    )


def test_growing_keeps_the_requests_that_a_reader_is_working_on(run, workspace):
    def requests(per_label):
        with pytest.raises(Pending):
            run(per_label=per_label, generator='model = "exchange:writer"')
        return set(next(workspace.exchange.glob("*/requests-1.jsonl")).read_bytes().splitlines())

    assert requests(10) < requests(14)


def test_units_that_were_given_up_are_asked_again_with_more_room_to_think(run, gpt):
    gpt.answer = lambda prompt: Said("", finish="length")
    for _ in range(2):
        with pytest.raises(UserError, match="raise thinking_tokens"):
            run(per_label=16)
        assert gpt.calls == 4 + 20 + 20
    gpt.answer = writers.write
    assert len(run(per_label=16, generator="thinking_tokens = 9000").dataset.test) == 48
    assert run(per_label=16).requests == 0


def test_a_missing_prompt_file_is_named(run):
    with pytest.raises(UserError, match=r"mine\.txt is not a file"):
        run(generator='prompt = "mine.txt"')


def test_two_builds_at_once_pay_once_and_agree(tmp_path, workspace, gpt, claude):
    config = str(writers.write_config(tmp_path))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(build, [config] * 2, [workspace.root] * 2)
    assert first.dataset == second.dataset
    assert first.requests + second.requests == len({*gpt.prompts, *claude.prompts})


def test_a_reply_of_brackets_costs_a_retry_in_this_run_and_nothing_later(run, gpt):
    gpt.answer = lambda prompt: (
        "[" * 400 if len(writers.units(prompt)) > 1 else writers.write(prompt)
    )
    assert len(run().dataset.test) == 18
    assert run().requests == 0


def test_a_writer_that_skips_a_passage_and_renumbers_puts_nothing_on_another(run, gpt):
    def answer(prompt):
        answers = json.loads(writers.write(prompt))["items"]
        return writers.reply([a | {"index": n} for n, a in enumerate(answers[1:] or answers, 1)])

    gpt.answer = answer
    rows = run().dataset.test
    assert all(r["hypothesis"] == writers.hypothesis(r["premise"], r["label"]) for r in rows)


def test_units_that_met_an_outage_are_asked_again_on_the_next_run(run, gpt):
    gpt.answer = lambda prompt: ""
    with pytest.raises(UserError, match="no usable reply"):
        run(per_label=16)
    gpt.answer = writers.write
    assert run(per_label=16).dataset.provenance.funnel.unanswered == 0


@pytest.mark.parametrize("size", [1, 5])
def test_refusals_are_counted_by_source_with_their_reason_and_not_retried(run, gpt, size):
    def answer(prompt):
        return Said("", "content_filter") if passage in prompt else writers.write(prompt)

    passage, gpt.answer = "no passage yet", answer
    with pytest.raises(Pending) as waiting:
        run(generator='model = "exchange:me"\nbatch_size = 1')
    first = json.loads(Path(waiting.value.files[0]).read_bytes().splitlines()[0])
    passage = writers.units(first["prompt"])[0]["paragraph"]
    for _ in range(2):
        funnel = run(generator=f"batch_size = {size}").dataset.provenance.funnel
        assert ("groups refused in wikipedia (generate: content_filter)", 1) in funnel.steps()
    assert sum(passage in prompt for prompt in gpt.prompts) == (1 if size == 1 else 2)


def test_a_validators_refusals_are_not_blamed_on_thinking(run, claude):
    claude.answer = lambda prompt: Said("", "refusal")
    with pytest.raises(
        UserError, match=r"10 groups refused in news \(validate: refusal\)"
    ) as caught:
        run(per_label=16)
    assert "thinking_tokens" not in str(caught.value)


@pytest.mark.parametrize(
    ("guess", "warning"), [("?", "no usable answer on 24 of 24"), ("Нейтральна", "on every item")]
)
def test_a_filter_that_does_nothing_is_reported(run, gpt, guess, warning):
    def answer(prompt):
        if "paragraph" in (shown := writers.units(prompt))[0]:
            return writers.write(prompt)
        return writers.reply([{"index": unit["index"], "label": guess} for unit in shown])

    gpt.answer = answer
    about = run(end="[guesser]").dataset.provenance
    assert warning in about.warnings[0]
    assert about.funnel.unguessed == (24 if guess == "?" else 0)


def test_another_server_under_the_same_name_writes_for_itself(run, gpt):
    stage = 'model = "openai:local"\nkey_variable = "OPENAI_API_KEY"\nbase_url = "{}"'
    with OpenAIServer(writers.write) as other:
        sent = [
            run(generator=stage.format(server.url)).requests for server in (gpt, other, gpt, other)
        ]
    assert other.calls == gpt.calls > 0
    assert sent[2:] == [0, 0]


def test_an_open_batch_is_collected_before_its_passages_are_regrouped(tmp_path, gpt, claude):
    workspace, gpt.hold_batches = Workspace(tmp_path / "out"), True
    config = writers.write_config(tmp_path, generator='mode = "batch"')
    with pytest.raises(Pending):
        build(config, workspace.root, wait=False)
    gpt.hold_batches = False
    writers.write_config(tmp_path, generator="batch_size = 2")
    build(config, workspace.root)
    assert counts([unit for p in gpt.prompts for unit in writers.units(p)], "paragraph") == {1}
