import json
import random
import textwrap
from collections import Counter
from statistics import fmean

import pytest

from belcb import build, load_dataset
from belcb.base.errors import Pending
from belcb.building.candidates import Candidate, Status
from belcb.building.editions.store import last_build
from belcb.data import knihi
from belcb.data.items import LABELS, Group, Item, Label, Origin, Verdict
from belcb.data.scale import SCALE, label_of, parse_rating, signed
from belcb.recipes import RECIPES
from belcb.recipes.answers import Certainty
from belcb.recipes.natural import Discourse, embeds_a_clause, find_discourses
from support import prose, writers
from support.publishing import belcb, refusal

GPT = "openai:gpt-6-sol"


@pytest.fixture
def services(gpt, claude):
    gpt.answer, claude.answer = prose.write, prose.rate


@pytest.mark.parametrize(
    ("sentence", "found"),
    [
        ("Не думаю, каб паром хадзіў уначы.", True),
        ("Хіба ты забыўся, браце, што паром стаіць?", True),
        ("Мабыць, яна здагадваецца, што паром стаіць.", True),
        ("Калі ён скажа, быццам паром стаіць, не слухай.", True),
        ("Невядома, ці ходзіць паром.", True),
        ("Думаеш, паром пачакае?", True),
        ("Думаеш – паром пачакае?", True),
        ("Яна ведала, што паром стаіць.", False),
        ("Ён не ведаў дарогі да парома.", False),
        ("Ён не казаў гэтага таму, што спаў.", False),
        ("Не прыйшоў той, што вартуе паром.", False),
    ],
)
def test_a_candidate_has_a_predicate_an_operator_and_a_clause(sentence, found):
    assert embeds_a_clause(sentence) == found


def test_a_discourse_has_up_to_two_sentences_before_it_and_crosses_no_heading():
    target = "Не веру, што паром стаіць."
    text = f"Раз. Два.\n— Тры. {target} Далей.\nРаздзел другі\n{target}\n\nЧатыры. {target}"
    found = [text[start:end] for start, end in find_discourses(text)]
    assert found == [f"Два.\n— Тры. {target}", f"Чатыры. {target}"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda lines: "\n".join(textwrap.fill(line, 45, initial_indent="  ") for line in lines),
        lambda lines: "\n".join(f'{line} Ён сказаў: "Хадзем."' for line in lines),
        lambda lines: " ".join(lines) + " Было ціха." * 5000 + " 1934",
    ],
)
def test_the_same_sentences_are_found_however_the_text_is_laid_out(saved):
    text = saved([" ".join(prose.chapter(n)[:2]) for n in range(4)])
    found = [" ".join(text[start:end].split()) for start, end in find_discourses(text)]
    assert found == [" ".join(prose.chapter(n)[:2]) for n in range(4)]


def test_a_short_sentence_that_two_contexts_share_is_no_overlap():
    seen, recipe = set(), RECIPES["natural"]
    for clause in ("паром стаіць", "млын згарэў"):
        item = Item(
            f"— Не. Ён не ведаў, што {clause}.",
            f"{clause.capitalize()}.",
            Label.NEUTRAL,
            prose.TAGS,
        )
        assert recipe.drop_reason(Group((item,), Origin("s", "s:1"), "w"), seen) is None


def test_another_form_of_a_predicate_counts_as_the_listed_one():
    answer = Discourse(discourse=True, hypothesis="Так.", **prose.TAGS | {"predicate": "знаць"})
    [item] = RECIPES["natural"].items({"paragraph": "Тэкст."}, answer)
    assert (item.features["predicate"], item.features["predicate_class"]) == ("ведаць", "factive")


def test_offsets_hold_a_candidate_on_any_text():
    rng = random.Random(1)
    pieces = ["Не веру, што так.", "Было ціха", "«Ну", "?", ".", "\n", "\n\n", " ", "— ", "Ішлі."]
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=rng.randrange(30)))
        for start, end in find_discourses(text):
            assert "веру" in text[start:end]
            assert text[start:end] == text[start:end].strip()


def test_a_work_is_read_by_chapter_without_verse_footnotes_or_latin_words(tmp_path):
    verse = 'Пеў.</p>\n<div class="POETRY">\n<p>Ой, ля-ля</p>\n</div>\n<p>Змоўк.'
    noted = 'I ён <i>пайшоў</i><sup><a href="#footnote-1">1</a></sup> &lt;i ўсё&gt;.'
    (path := tmp_path / "w.html").write_text(prose.page([[verse], [noted]]), "utf-8")
    found = {key: (text.strip(), *credit) for key, text, *credit in knihi.chapters(path)}
    assert found["w-1"] == ("Пеў.\n\nЗмоўк.", "Жніво", "Аўтар")
    assert found["w-2"][0] == "І ён пайшоў <і ўсё>."


@pytest.mark.parametrize(
    ("ratings", "label", "objection"),
    [
        ((3, 2, 1), Label.ENTAILMENT, None),
        ((-2, -2, -2), Label.CONTRADICTION, None),
        ((0, 0, 0), Label.NEUTRAL, None),
        ((1, 1, 1), Label.NEUTRAL, None),
        ((2, 2, 1), None, Status.NO_LABEL),
        ((-1, -1, -2), None, Status.NO_LABEL),
        ((3, 0, -3), Label.NEUTRAL, Status.DISPUTED),
        ((3, 3, None), Label.ENTAILMENT, Status.NO_LABEL),
        ((None, None, None), None, Status.NO_LABEL),
        ((3, 3), Label.ENTAILMENT, Status.NO_VERDICT),
    ],
)
def test_the_mean_rating_gives_the_label_or_drops_the_item(ratings, label, objection):
    item = Item("Тэкст.", "Гіпотэза.", Label.NEUTRAL)
    verdicts = [
        Verdict(item.id, f"r{n}", None if r is None else label_of([r]), rating=r)
        for n, r in enumerate(ratings)
    ]
    candidate = Candidate(Group((item,), Origin("s", "s:1"), "w"), None, verdicts, is_rated=True)
    assert (label_of(candidate.ratings), candidate.objection(3)) == (label, objection)
    assert not label or candidate.group.labels == (label,)


def test_a_rating_is_read_as_people_and_models_write_it():
    for rating in SCALE:
        for text in (
            signed(rating),
            f" {rating}.0",
            f"={rating}",
            f"{rating}.",
            f"{rating} — так.",
            signed(rating).replace("-", "−"),
        ):
            assert parse_rating(text) == rating
        assert Certainty(rating=rating, natural=True).rating == rating
    assert {parse_rating(text) for text in ("4", "-10", "2.5", "+-1", "", "так", "1 2")} == {None}
    assert Certainty(rating="Незразумела", natural=True).rating is None
    with pytest.raises(ValueError, match="not a rating"):
        Certainty(rating=5, natural=True)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({}, None),
        ({"predicate": "думаць"}, "predicate not in the last sentence"),
        ({"predicate": "спаць"}, "unknown predicate, operator, complementiser or person"),
        ({"complementiser": "ці"}, "complementiser not in the last sentence"),
        ({"hypothesis": "Млын згарэў увосень."}, "clause not in the premise"),
    ],
)
def test_checks_in_code(change, fault):
    hypothesis = change.pop("hypothesis", "Паром стаіць.")
    premise = "Было ўжо цёмна. Ён не ведаў, што паром стаіць."
    item = Item(premise, hypothesis, Label.NEUTRAL, prose.TAGS | change)
    group, seen = Group((item,), Origin("s", "s:1"), "w"), set()
    assert RECIPES["natural"].drop_reason(group, seen) == fault
    assert fault or RECIPES["natural"].drop_reason(group, seen) == "premise overlaps another"


def test_a_live_build_has_three_blind_ratings_of_each_item(services, tmp_path, workspace, claude):
    config = str(prose.write_config(tmp_path))
    dataset = build(config, workspace.root).dataset
    assert Counter(row["label"] for row in dataset.test) == dict.fromkeys(LABELS, 6)
    for row in dataset.test:
        assert row["ratings"] == [prose.rating_of(row["hypothesis"])] * 3
        assert (row["rating"], row["label"]) == (fmean(row["ratings"]), label_of(row["ratings"]))
        assert (row["author"][:5], row["work"][:4], row["predicate_class"]) == (
            "Аўтар",
            "Твор",
            "factive",
        )
    assert [row["label"] for row in dataset.test] != [row["label"] for row in dataset.test[:3]] * 6
    shown = [unit for prompt in claude.prompts for unit in writers.units(prompt)]
    assert {tuple(unit) for unit in shown} == {("index", "paragraph", "hypothesis")}
    assert set(Counter(unit["hypothesis"] for unit in shown).values()) == {3}
    funnel = dataset.provenance.funnel
    assert (funnel.passed_over, funnel.written, funnel.unanswered) == (12, 36, 0)
    assert load_dataset(str(workspace.dataset)).test == dataset.test
    assert build(config, workspace.root).requests == 0

    belcb("edition", "save", workspace.root, tmp_path / "saved")
    assert load_dataset(str(tmp_path / "saved")).test == dataset.test


def test_one_models_three_ratings_are_separate_answers(services, tmp_path, workspace, claude):
    asked = Counter()

    def waver(prompt):
        answers = json.loads(prose.rate(prompt))["items"]
        for unit, answer in zip(writers.units(prompt), answers, strict=True):
            asked[unit["hypothesis"]] += 1
            if answer["rating"] == "+2" and asked[unit["hypothesis"]] == 2:
                answer["rating"] = "+1"
        return writers.reply(answers)

    claude.answer = waver
    config = prose.write_config(tmp_path, source="[validator]\nbatch_size = 1")
    dataset = build(config, workspace.root).dataset
    assert dataset.provenance.funnel.dropped == {Status.NO_LABEL: 6}
    assert [2, 1, 2] in [c.ratings for c in last_build(workspace).candidates]


def test_the_dry_run_prices_all_three_raters_and_the_cap_holds(services, tmp_path, gpt, claude):
    command = "build", prose.write_config(tmp_path), "--out", tmp_path / "out"
    plan = belcb(*command, "--dry-run").out
    assert all(stage in plan for stage in ("generate", "validate-1", "validate-2", "validate-3"))
    assert "--max-cost-usd" in refusal(*command, "--max-cost-usd", "0.0001")
    assert gpt.calls == claude.calls == 0


def test_a_text_without_discourses_is_refused_unpaid(services, tmp_path, gpt):
    config = writers.write_config(tmp_path, top='recipe = "natural"')
    assert "no sentence of the kind" in refusal("build", config, "--out", tmp_path / "out")
    assert gpt.calls == 0


def test_one_article_cannot_fill_two_splits(services, tmp_path, gpt):
    config = prose.write_config(tmp_path, top="per_label = 1\nvalidation_per_label = 1")
    (tmp_path / "prose.txt").write_text("\n".join(prose.chapter(1) + prose.chapter(2)), "utf-8")
    config.write_text(config.read_text().replace(".csv", ".txt"))
    assert "one article" in refusal("build", config, "--out", tmp_path / "out")
    assert gpt.calls == 0


def test_sample_shows_the_discourses_within_the_sources_limits(tmp_path):
    found = belcb("sample", prose.write_config(tmp_path), "--json").json["passages"]
    assert len(found) == 48
    config = prose.write_config(tmp_path, source="max_characters = 100")
    shorter = belcb("sample", config, "--json").json["passages"]
    assert len(shorter) == sum(len(passage["text"]) <= 100 for passage in found) == 12


def test_a_saved_builds_rater_fills_its_seats_and_guesses_in_both_ways(
    services, tmp_path, workspace, claude
):
    build(str(prose.write_config(tmp_path)), workspace.root)
    belcb("edition", "save", workspace.root, folder := tmp_path / "saved")
    line = json.loads((folder / "candidates/build.jsonl").read_text("utf-8").splitlines()[0])
    line["items"][0]["hypothesis"] = line["items"][0]["hypothesis"].replace(".", " ўлетку.")
    (folder / "candidates/z.jsonl").write_text(json.dumps(line))
    judge = (
        "edition",
        "judge",
        folder,
        "anthropic:claude-sonnet-5-5",
        "--out",
        workspace.root,
        "--json",
    )
    assert [belcb(*judge).json["added"] for _ in range(4)] == [1, 1, 1, 0]
    claude.answer = writers.read
    for how, added in (("--without-premise", 36), ("--ablated", 36), ("--ablated", 0)):
        assert belcb(*judge, how).json["added"] == added


def test_an_edition_on_pinned_text_stores_offsets_and_no_premise(services, tmp_path, monkeypatch):
    monkeypatch.setenv("BELCB_CORPUS", str(tmp_path))
    edition, out = prose.pinned_edition(tmp_path, GPT), ("--out", tmp_path / "out", "--json")
    assert "credits the items" in refusal("edition", "write", edition.root, "exchange:x", *out[:2])
    for added in (16, 0):
        assert belcb("edition", "write", edition.root, GPT, *out).json == {"added": added}
    for rater in ("claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-4-5"):
        belcb("edition", "judge", edition.root, f"anthropic:{rater}", *out)
    belcb("edition", "freeze", edition.root)
    rows = load_dataset(str(edition.root)).test
    assert {(row["author"], row["work"]) for row in rows} == {("Аўтар", "Жніво")}
    assert [row["rating"] for row in rows if row["label"] == "neutral"] == [0.0] * 3
    assert all(row["premise"].startswith("Ішоў") for row in rows)
    assert not any("Сонца" in path.read_text("utf-8") for path in edition.root.rglob("*.json*"))


def test_the_version_in_an_exchange_reply_is_kept_with_items_and_verdicts(tmp_path, workspace):
    stages = '[generator]\nmodel = "exchange:w"\n[validator]\nmodel = "exchange:r"'
    config = str(prose.write_config(tmp_path, source=stages))
    for answer in (prose.write, *[prose.rate] * 3):
        with pytest.raises(Pending):
            build(config, workspace.root, wait=False)
        [path] = workspace.exchange.glob("*/requests-1.jsonl")
        lines = [
            {"id": r["id"], "reply": answer(r["prompt"]), "model_version": f"{answer.__name__}-7"}
            for r in map(json.loads, path.read_text("utf-8").splitlines())
        ]
        path.with_name("replies.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert {row["writer_version"] for row in build(config, workspace.root).dataset.test} == {
        "write-7"
    }
    verdicts = [v for c in last_build(workspace).candidates for v in c.verdicts]
    assert {(v.model_version, v.seat) for v in verdicts} == {("rate-7", n) for n in (1, 2, 3)}
