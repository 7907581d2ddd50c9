"""`belcb review fix`, and what the next builds make of a correction."""

import json
from collections import Counter

import pytest

from belcb import build
from belcb.base.errors import Pending, UserError
from belcb.building.review.corrections import fix
from belcb.data.folder import read_folder
from support import writers
from support.publishing import belcb
from support.reviewing import Desk, group_ids, ids
from support.services import AnthropicServer, OpenAIServer


def better(row):
    return row["hypothesis"].replace(".", " сама.")


def judge(desk, label, natural=True):
    """Build, and give this label in every exchange file. Returns the prompts that were answered."""
    prompts = []
    while True:
        try:
            desk.build()
        except Pending as pending:
            prompts += reply(desk.workspace.exchange, pending, label, natural)
        else:
            return prompts


def reply(folder, pending, label, natural):
    prompts = []
    for path in map(folder.joinpath, pending.files):
        for request in map(json.loads, path.read_text("utf-8").splitlines()):
            prompts.append(text := json.dumps(request, ensure_ascii=False))
            verdict = {"index": 1, "label": label(text), "natural": natural, "reason": "Так."}
            with path.with_name("replies.jsonl").open("a", encoding="utf-8") as replies:
                print(json.dumps({"id": request["id"], "reply": [verdict]}), file=replies)
    return prompts


def test_a_corrected_item_counts_only_once_it_is_judged_afresh(desk):
    before, row = desk.dataset, desk.dataset.test[0]
    desk.answer(desk.sheet(), wrong=[row["id"]])
    assert row["group_id"] not in group_ids(desk.build())
    arguments = desk.workspace.root, row["id"], "--hypothesis", better(row), "--json"
    [new] = belcb("review", "fix", *arguments).json["ids"].values()
    assert not desk.status()["applied"]

    done = belcb("build", desk.spec, "--out", desk.workspace.root, code=3)
    assert "awaits its verdicts" in done.err
    assert "left out until they are judged: 1." in desk.card
    waiting = read_folder(desk.workspace.dataset)
    assert (len(waiting.test), {new, row["id"]} & set(ids(waiting.test))) == (36, set())

    [prompt] = judge(desk, lambda _: row["label"])
    assert better(row) in prompt
    assert set(ids(desk.dataset.test)) == set(ids(before.test)) - {row["id"]} | {new}
    assert [r["id"] for r in desk.dataset.test if r["review"] != "confirmed"] == [new]
    found = desk.status()
    assert (found["applied"], found["corrections"], found["set_aside"]) == (True, 1, 1)
    assert found["agreement"]["value"] == 35 / 36
    assert "Hypotheses that a maintainer corrected" in desk.card
    assert (judge(desk, None), new in ids(desk.sheet(unreviewed=True))) == ([], True)


@pytest.mark.parametrize("objection", ["label", "natural"])
def test_a_correction_that_the_reader_objects_to_stays_out_and_can_be_undone(tmp_path, objection):
    desk = Desk(tmp_path).with_edition(reserve=0, validation=3)
    before, row = desk.dataset, desk.dataset.splits["validation"][0]
    [new] = fix(desk.workspace, row["id"], better(row)).ids.values()
    judge(desk, lambda _: "unclear" if objection == "label" else row["label"], objection == "label")
    assert desk.dataset.test == [
        r | {"validator": desk.dataset.test[0]["validator"]} for r in before.test
    ]
    assert len(desk.dataset.splits["validation"]) == 6
    assert new in ids(desk.sheet(contested=True))
    assert "No native speaker has reviewed" in desk.card
    fix(desk.workspace, new, row["hypothesis"])
    assert desk.build() == before


def test_the_last_of_several_corrections_counts(desk):
    row = desk.dataset.test[0]
    fix(desk.workspace, row["id"], better(row))
    fix(desk.workspace, row["id"].upper(), last := better(row).replace("сама", "ўдзень"))
    [prompt] = judge(desk, lambda _: row["label"])
    assert last in prompt
    assert last in {r["hypothesis"] for r in desk.dataset.test}
    with pytest.raises(UserError, match="a corrected item has a new one"):
        fix(desk.workspace, row["id"], better(row))


def test_a_correction_that_cannot_count_is_refused_at_once(desk):
    row, sibling, _, other = desk.dataset.test[:4]
    for hypothesis, readers, cause in [
        (row["hypothesis"], [], "has this hypothesis already"),
        ("", [], "not one sentence"),
        ("Она прочитала эту книгу в библиотеке.", [], "not Belarusian"),
        (sibling["hypothesis"], [], "duplicate hypothesis"),
        (other["hypothesis"], [], "duplicate hypothesis"),
        (better(row), ["nobody"], "exchange:NAME"),
        (better(row), ["exchange:a", "exchange:b"], "need 1 "),
    ]:
        with pytest.raises(UserError, match=cause):
            fix(desk.workspace, row["id"], hypothesis, readers)
    assert desk.status()["applied"]


@pytest.mark.parametrize(("edition", "sharing"), [("commitment", 3), ("words", 2)])
def test_a_shared_hypothesis_changes_everywhere_and_meets_every_reader(tmp_path, edition, sharing):
    desk = Desk(tmp_path, edition)
    row = desk.build().test[0]
    old = {r["id"]: r for r in desk.dataset.test if r["hypothesis"] == row["hypothesis"]}
    text = row["hypothesis"].replace(".", "!")
    done = fix(desk.workspace, row["id"], text)
    assert (done.ids.keys(), len(old)) == (old.keys(), sharing)
    prompts = judge(desk, lambda p: next(r["label"] for r in old.values() if r["premise"] in p))
    assert len(prompts) == 2 * sharing
    new = {r["id"]: r for r in desk.dataset.test if r["hypothesis"] == text}
    for before, after in done.ids.items():
        for column in ("premise", "label", "kind", "predicate"):
            assert new[after][column] == old[before][column]
    assert len(set(Counter(r["label"] for r in desk.dataset.test).values())) == 1


def test_an_editions_correction_goes_to_the_reader_last_named(desk, monkeypatch):
    first, second = desk.dataset.test[0], desk.dataset.test[3]
    fix(desk.workspace, first["id"], better(first))
    fix(desk.workspace, first["id"], better(first), ["anthropic:claude-sonnet-5-5"])
    fix(desk.workspace, second["id"], better(second))
    with AnthropicServer(writers.read) as claude:
        claude.use(monkeypatch)
        assert build(str(desk.spec), desk.workspace.root).requests == 1
    desk.build()
    verdicts = [v.item_id for c in desk.candidates for v in c.verdicts if "claude" in v.reader]
    assert {desk.items[item].hypothesis for item in verdicts} == {better(first), better(second)}


def test_a_live_build_asks_its_own_validator_about_the_new_text_alone(tmp_path, monkeypatch):
    desk = Desk(tmp_path, writers.write_config(tmp_path))
    with OpenAIServer(writers.write) as gpt, AnthropicServer(writers.read) as claude:
        gpt.use(monkeypatch), claude.use(monkeypatch)
        row, calls = desk.build().test[0], (gpt.calls, claude.calls + 1)
        [new] = fix(desk.workspace, row["id"], better(row)).ids.values()
        assert new in ids(desk.build().test)
        assert (gpt.calls, claude.calls) == calls
    assert build(str(desk.spec), desk.workspace.root).dataset == desk.dataset


def test_a_correction_names_the_rejections_that_still_keep_its_group_out(desk):
    row = desk.dataset.test[0]
    other = next(r for r in desk.dataset.test[1:] if r["group_id"] == row["group_id"])
    desk.answer(desk.sheet(), wrong=[row["id"], other["id"]])
    done = belcb("review", "fix", desk.workspace.root, row["id"], "--hypothesis", better(row))
    assert f"stays out, since reviewers rejected {other['id']}." in done.out
    assert fix(desk.workspace, other["id"], better(other)).still_rejected == ()
