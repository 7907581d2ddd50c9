import json
from collections import Counter
from functools import partial

import pytest

from belcb import build
from belcb.base.errors import UserError
from belcb.data.items import BELARUSIAN, LABELS, Group, Item, Label, Origin
from belcb.recipes import RECIPES
from belcb.recipes.commitment import _check_item, plans
from support import writers

PREMISE = "Млын паставіў Тодар Бурак. Кузня згарэла ў 1911 годзе."
FEATURES = {"predicate": "думаць", "operator": "negation", "person": "first"}


def check_original(run, gpt, claude, **stages):
    gpt.answer, claude.answer = writers.write_original, partial(writers.approve, doubt=0.2)
    dataset = run(top='recipe = "original"', articles=(80, 80), **stages).dataset
    assert set(Counter((row["label"], row["source"]) for row in dataset.test).values()) == {3}
    assert set(Counter(row["answer"] for row in dataset.test).values()) == {6}
    assert dataset.provenance.funnel.dropped["validator disagreed"] > 0
    for row in dataset.test:
        assert "цікавых" in row["premise"], "the sampled text, not the model's echo"
        assert row["hypothesis"] == writers.hypothesis(row["premise"], Label(row["label"]))
        assert writers.chance(row["hypothesis"]) >= 0.2
    assert not any("{{" in prompt for prompt in gpt.prompts + claude.prompts)


@pytest.mark.parametrize("size", [1, 5])
def test_original_recipe(run, gpt, claude, size):
    check_original(run, gpt, claude, generator=f"batch_size={size}", validator=f"batch_size={size}")
    assert max(len(writers.units(prompt)) for prompt in gpt.prompts) == size


@pytest.mark.reference
@pytest.mark.parametrize("end", ["", "-batch"])
def test_the_designs_own_prompts_work_unchanged(run, gpt, claude, reference, end):
    folder = reference / "original-design"
    generator, validator = (f"prompt = '{folder}/{s}{end}.txt'" for s in ("generate", "validate"))
    check_original(run, gpt, claude, generator=generator, validator=validator)


@pytest.mark.parametrize(
    ("stage", "text", "message"),
    [
        ("generator", "{{paragraph}} hypothesis label", 'JSON key "entailment"'),
        ("generator", "Напішы нешта.", "lacks {{paragraph}}"),
        ("generator", "{{paragraph_1}} {{paragraph_3}}", "lacks {{paragraph_2}}"),
        ("generator", "{{paragraph}} {{topic}}", "holds {{topic}}"),
        ("validator", "{{paragraph}} {{hypothesis}} {{label}}", "blind reader is shown no label"),
    ],
)
def test_a_prompt_that_does_not_fit_is_refused_unpaid(run, gpt, tmp_path, stage, text, message):
    (tmp_path / "mine.txt").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        run(**{stage: 'prompt = "mine.txt"'})
    assert gpt.calls == 0


@pytest.mark.parametrize(
    ("hypothesis", "fault"),
    [
        ("У 1911 г. Т. Бурак страціў кузню.", None),
        ("Млын стаяў доўга. Кузня згарэла рана.", "hypothesis not one sentence"),
        ("Ці стаяў млын у 1912 годзе?", "hypothesis not one sentence"),
        ("Млын Тодара Бурака стаяў на", "hypothesis not one sentence"),
        ("Мельницу построили раньше, чем кузницу.", "hypothesis not Belarusian"),
        ("Сьнег засыпаў увесь млын.", "hypothesis not Belarusian"),
        ("кузня згарэла Ў 1911 годзе!", "hypothesis copied from the premise"),
        ("Млын быў " + "вельмі " * 50 + "стары.", "hypothesis too long"),
        ("Кузня  стаяла каля млына!", "duplicate hypothesis"),
    ],
)
def test_checks_in_code(hypothesis, fault):
    def group(text):
        return Group((Item(PREMISE, text, Label.NEUTRAL),), Origin("s", "s:1"), "w")

    seen = set()
    assert RECIPES["original"].drop_reason(group("Кузня стаяла каля млына."), seen) is None
    assert RECIPES["original"].drop_reason(group(hypothesis), seen) == fault


@pytest.mark.parametrize(
    ("premise", "fault"),
    [
        ("Давай выедзем завідна. Не думаю, што паром ходзіць уначы.", None),
        ("Не думаю, што паром ходзіць уначы.", "not 2-4 sentences"),
        ("Давай выедзем завідна. Думаю, што паром ходзіць уначы.", "operator not in the last"),
        ("Не думаю, што паром ходзіць уначы. Давай не будзем чакаць.", "operator not in the last"),
        ("Давай выедзем завідна. Не думаю, што нас будуць чакаць.", "not under the predicate"),
        ("Уначы паром не ходзіць. Не думаю, што паром ходзіць уначы.", "context repeats"),
    ],
)
def test_commitment_checks(premise, fault):
    found = _check_item(Item(premise, "Паром ходзіць уначы.", Label.NEUTRAL, FEATURES))
    assert fault in found if fault else found is None


def test_commitment_plans_are_seeded_distinct_and_even():
    everything = [tuple(plan.values()) for plan in plans(1)]
    assert len(set(everything)) == len(everything)
    assert set(Counter(operator for _, operator, _ in everything[:136]).values()) == {34}
    assert next(plans(1)) == next(plans(1)) != next(plans(2))


def test_commitment_recipe(tmp_path, workspace, gpt, claude):
    openings = dict(zip(LABELS, ("Было ўжо позна.", "Ішоў дождж.", "Усе маўчалі."), strict=True))

    def write(prompt):
        answers = []
        for plan in writers.units(prompt):
            clause = writers.hypothesis(json.dumps(plan), Label.NEUTRAL)
            texts = {
                label: {**FEATURES, "text": f"{opening} Не думаю, што {clause.lower()}"}
                for label, opening in openings.items()
            }
            answers.append({"index": plan["index"], "hypothesis": clause, **texts})
        return writers.reply(answers)

    def read(prompt):
        shown = [unit["paragraph"] for unit in writers.units(prompt)]
        found = [next(k for k, v in openings.items() if text.startswith(v)) for text in shown]
        return writers.reply([{"label": BELARUSIAN[label], "natural": True} for label in found])

    gpt.answer, claude.answer = write, read
    config = tmp_path / "commitment.toml"
    config.write_text('recipe = "commitment"\nper_label = 6')
    rows = build(config, workspace.root).dataset.test
    assert set(Counter(row["hypothesis"] for row in rows).values()) == {3}
    assert len(rows) == 18
    for row in rows:
        assert row["premise"].startswith(openings[row["label"]])
        assert (row["predicate"], row["predicate_class"]) == ("думаць", "neg-raising")
        assert "Аўтар апошняга сказа" in row["questions"]
