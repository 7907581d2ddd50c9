from xml.etree import ElementTree

import pytest

from belcb.base.errors import UserError
from belcb.building.review import label_studio
from belcb.building.review.importing import import_files, withdraw
from support.reviewing import annotated, annotation


def votes(desk):
    details = desk.status(with_answers=True)["details"]
    return {a["reviewer"]: (a["label"], a["natural"], a["comment"]) for a in details}


def test_the_tasks_are_blind_and_hold_what_the_config_shows(desk):
    tasks = desk.tasks()
    config = ElementTree.parse(desk.folder / "tasks.config.xml").getroot()
    assert len(tasks) == 36
    for task in tasks:
        item = desk.items[task["data"]["id"]]
        assert task == {
            "data": {"id": item.id, "premise": item.premise, "hypothesis": item.hypothesis}
        }
    assert [text.get("value") for text in config.iter("Text")] == ["$premise", "$hypothesis"]
    assert {c.get("name"): [x.get("value") for x in c] for c in config.iter("Choices")} == {
        "label": ["Энтэймент", "Супярэчнасць", "Нейтральна", "Незразумела"],
        "natural": ["Так", "Не"],
    }
    assert {tag.get("toName") for tag in config if tag.get("toName")} == {"hypothesis"}
    assert (desk.folder / "tasks.instructions.txt").exists()


def test_more_tasks_than_label_studio_takes_are_refused(desk, monkeypatch):
    monkeypatch.setattr(label_studio, "MAX_TASKS", 35)
    with pytest.raises(UserError, match="--reviewers"):
        desk.tasks()


@pytest.mark.parametrize("accounts", [(1, 2, 3), (3, 3, 3)])
def test_of_a_cancelled_an_empty_and_a_real_annotation_one_counts(desk, accounts):
    first, second, third = ({"id": n, "email": f"{n}@example.org"} for n in accounts)
    task = annotated(
        desk.tasks()[0],
        annotation("Энтэймент", by=first, at="2026-12-03", cancelled=True),
        annotation(by=second, at="2026-12-02"),
        annotation("Нейтральна", by=third, natural="Так", comment="Добра."),
        drafts=[annotation("Супярэчнасць", by=4)],
        predictions=[annotation("Супярэчнасць", by=5)],
    )
    done = desk.take_json([task])
    assert (done.answers, done.skipped, done.blank, done.unreadable) == (1, 2, 0, [])
    assert votes(desk) == {"team#3": ("neutral", True, "Добра.")}


def test_json_min_gets_a_message_that_names_the_right_format(desk):
    flat = desk.tasks()[0]["data"] | {"label": "Нейтральна", "annotator": 3, "annotation_id": 9}
    with pytest.raises(UserError, match=r"JSON_MIN\. Export the project in the format named JSON"):
        desk.take_json([flat])


@pytest.mark.reference
def test_another_projects_export_is_refused(desk, reference):
    desk.tasks()
    with pytest.raises(UserError, match="another project's export"):
        import_files(desk.workspace, [reference / "data/formats/label-studio-export.json"], "a")
    assert desk.status()["imports"] == 0


def test_each_account_is_a_reviewer_whose_latest_annotation_counts(desk):
    task = annotated(
        desk.tasks()[0],
        annotation("Нейтральна", by=1, at="2026-12-05"),
        annotation("Энтэймент", by={"id": 1.0}, at="2026-12-04"),
        annotation("Супярэчнасць", by=2, natural="Не"),
    )
    assert desk.take_json([task]).new == 2
    assert desk.take_json([task]).unchanged == 2
    assert votes(desk) == {"team#1": ("neutral", None, ""), "team#2": ("contradiction", False, "")}
    assert withdraw(desk.workspace, "team#2") == 1
    assert withdraw(desk.workspace, "team") == 1


def test_an_export_from_before_version_1_is_read(desk):
    task = annotated(desk.tasks()[0], annotation("Нейтральна"))
    task["completions"] = task.pop("annotations")
    assert desk.take_json([task]).answers == 1


def test_an_answer_under_a_renamed_control_is_named_and_not_taken_for_a_skip(desk):
    done = desk.take_json([annotated(desk.tasks()[0], annotation(relation="Нейтральна"))])
    assert (done.answers, done.skipped) == (0, 0)
    [line] = done.unreadable
    assert line.endswith("task 41: the answer's from_name is 'relation', and must be 'label'")


def test_unopened_tasks_take_nothing_from_a_spreadsheet_of_the_same_name(desk):
    desk.answer(desk.sheet(sample=6), "team")
    first, *rest = desk.tasks(sample=6)
    done = desk.take_json([annotated(first, annotation("Нейтральна")), *map(annotated, rest)])
    assert (done.answers, done.blank, done.withdrawn) == (1, 5, 0)
    assert "'team#7'" in done.warnings[0]
    assert desk.status()["answers"] == 7


def test_a_damaged_or_unanswered_export_names_its_cause(desk):
    tasks = desk.tasks()
    for value, cause in [
        ([], "holds no answers"),
        (tasks, "holds no answers"),
        ([tasks[0] | {"annotations": 3}], "entry 1: annotations"),
    ]:
        with pytest.raises(UserError, match=cause):
            desk.take_json(value)
    (desk.folder / "cut.json").write_text('[{"data": ')
    with pytest.raises(UserError, match="not valid JSON"):
        import_files(desk.workspace, [desk.folder / "cut.json"], "a")
