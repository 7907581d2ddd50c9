"""An edition's rows are stored data, guarded by their fingerprint."""

import shutil

import pytest

from belcb import load_dataset
from belcb.base.errors import UserError
from belcb.base.paths import EDITIONS, EditionFolder
from support.publishing import belcb


@pytest.fixture
def copy(tmp_path):
    return EditionFolder(shutil.copytree(EDITIONS / "starter", tmp_path / "mine"))


def test_rows_come_from_the_selection_alone(copy):
    shutil.rmtree(copy.candidates)
    copy.verdicts.unlink()
    dataset = load_dataset(str(copy.root))
    assert (dataset.name, dataset.test) == ("mine", load_dataset("starter").test)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace('"label": "neutral"', '"label": "entailment"', 1),
        lambda text: text.replace('"hypothesis": "', '"hypothesis": "Не ', 1),
        lambda text: text.partition("\n")[2],
        lambda text: text.replace('"options"', '"choices"', 1),
    ],
)
def test_changed_rows_are_refused(copy, change):
    copy.rows.write_text(change(copy.rows.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(UserError, match="belcb edition freeze"):
        load_dataset(str(copy.root))


def test_a_new_plan_counts_once_it_is_frozen(copy):
    copy.plan.write_text(copy.plan.read_text("utf-8").replace("= 50", "= 20"), "utf-8")
    assert len(load_dataset(str(copy.root)).test) == 150
    assert belcb("edition", "freeze", copy.root, "--json").json["rows"] == 60
    assert len(load_dataset(str(copy.root)).test) == 60
