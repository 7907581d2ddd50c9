"""Prompts as data: ours, and a user's file."""

import re

import pytest

from belcb.base.errors import UserError
from belcb.data.items import BELARUSIAN, Label
from belcb.evaluation.options import Options
from belcb.evaluation.prompt import load_prompt
from belcb.evaluation.task import Task

WAYS = [(name, method) for name in ("oz", "plain", "en") for method in ("letters", "label-words")]


def test_every_way_of_asking_has_its_own_version_and_the_default_keeps_its():
    versions = [load_prompt(*way).version for way in WAYS]
    assert (versions[0], len(set(versions))) == ("1b1af816", len(WAYS))


@pytest.mark.parametrize("method", ["letters", "label-words"])
def test_en_has_the_lines_of_oz_in_their_order(dataset, method):
    def marks(name):
        prompt = load_prompt(name, method)
        row = dataset.test[0] | {"options": ["Энтэймент", "Супярэчнасць", "Нейтральна"]}
        wanted = row["premise"], row["hypothesis"], prompt.file.labels.get("neutral", "Нейтральна")
        return [[text in line for text in wanted] for line in prompt.render(row).splitlines()]

    assert marks("en") == marks("oz")


@pytest.mark.parametrize(("name", "method"), [way for way in WAYS if way[0] == "plain"])
def test_all_constant_text_comes_before_the_item(dataset, name, method):
    for question in Task(dataset, Options(prompt=name, method=method)).questions:
        _, _, rest = question.prompt.partition(question.premise)
        assert len(rest.replace(question.hypothesis, "")) < 25


@pytest.mark.parametrize("edition", ["starter", "commitment", "frames", "words"])
@pytest.mark.parametrize("without_premise", [False, True])
def test_the_english_prompt_is_english_but_for_the_item(edition, without_premise):
    options = Options(prompt="en", limit=1, without_premise=without_premise)
    task = Task(edition, options)
    [row], [prompt] = task.rows, task.prompts
    text = prompt.replace(row["premise"], "").replace(row["hypothesis"], "")
    assert not re.search("[а-я]", text)
    assert f"{row['answer']}. {row['label'].capitalize()}" in text


def test_examples_are_answered_by_the_options_that_stand_above_them(dataset):
    task = Task(dataset, Options(prompt="plain", shots=3))
    for prompt in task.prompts:
        for shown in task.examples:
            letter = re.search(rf"{shown['hypothesis']}\nАдказ: (\w)\n", prompt)[1]
            assert f"{letter}. {BELARUSIAN[Label(shown['label'])]}" in prompt


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{premis}} {{hypothesis}} {{option_a}} {{option_b}} {{option_c}}", "holds {{premis}}"),
        ("{premise} {{hypothesis}} {{option_a}} {{option_b}} {{option_c}}", "lacks {{premise}}"),
        ("{{question}} {{option_a}} {{option_c}}", "lacks {{option_b}}"),
    ],
)
def test_a_wrong_placeholder_is_named(tmp_path, text, cause):
    (tmp_path / "mine.txt").write_text(text)
    with pytest.raises(UserError, match=re.escape(cause)):
        load_prompt(str(tmp_path / "mine.txt"))


def test_a_users_prompt_is_a_run_of_its_own_however_the_file_was_saved(scored, llama, tmp_path):
    text, results = "Тэкст: {{premise}}\nЦі праўда: {{hypothesis}}\n", []
    for encoding, newline in (("utf-8", "\n"), ("utf-16", "\r\n")):
        (tmp_path / "mine.txt").write_text(text, encoding, newline=newline)
        results.append(scored(llama, prompt=tmp_path / "mine.txt", method="label-words", limit=3))
    assert results[0].spec == results[1].spec != scored(llama, limit=3).spec
    assert (results[0].setup.prompt, results[0].method) == ("mine.txt", "label-word-likelihood")


def test_label_words_of_which_one_begins_another_are_refused(tmp_path):
    (path := tmp_path / "mine.toml").write_text(
        '[templates]\nlabel-words = "{{premise}} {{hypothesis}}"\n'
        '[labels]\nentailment = "Так"\ncontradiction = "Не"\nneutral = "Не ведаю"\n',
        encoding="utf-8",
    )
    with pytest.raises(UserError, match="'Не ведаю' begins with 'Не'"):
        load_prompt(str(path), "label-words")
