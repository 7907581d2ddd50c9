import re

import pytest

from belcb.base.errors import UserError
from belcb.evaluation.options import Setup
from belcb.evaluation.results.record import read_result
from support.scored import HOSTILE, result_of, truth


def test_runs_that_differ_never_share_a_file(dataset):
    labels = truth(dataset)
    runs = {
        "": {"run": {"dtype": "float32", "quantized": False, "chat_template": True}},
        "_bfloat16": {"run": {"dtype": "bfloat16"}},
        "_bfloat16_quantised": {"run": {"dtype": "bfloat16", "quantized": True}},
        "_plain-text": {"run": {"chat_template": False}},
        "_5-shot": {"setup": Setup(shots=5)},
        "_premise-blind_all-orders": {"setup": Setup(without_premise=True, all_orders=True)},
    }
    for tags, fields in runs.items():
        name = result_of(dataset, "org/name", labels, **fields).file_name
        assert re.fullmatch(rf"synthetic_org-name{tags}_[0-9a-f]{{8}}\.json", name)
    alike = [
        result_of(dataset, "org/name", labels),
        result_of(dataset, "org/name", labels, method="predictions"),
        result_of(dataset, "org/name", labels, run={"revision": "a1"}),
        result_of(dataset, "org/name", labels, run={"signature": "b2"}),
        result_of(dataset, "org/name", labels, run={"classes": ["neutral"]}),
        result_of(dataset, "org/name", labels, run={"settings": ["adapter x"]}),
        result_of(dataset, "org/Name", labels),
        result_of(dataset, "org:name", labels),
        result_of(dataset, "org/name", labels[:3]),
        result_of(dataset, "org/name", labels, prompt_version="v2"),
        result_of(dataset, "org/name", labels, run={"trained_on": "XNLI"}),
    ]
    assert len({result.file_name.lower() for result in alike}) == len(alike)


def test_the_same_run_replaces_its_file(dataset):
    first, second = (result_of(dataset, "m", truth(dataset), run={"date": d}) for d in "12")
    assert first.file_name == second.file_name


@pytest.mark.parametrize("model", ["../../up", "C:\\models\\a|b", "мадэль", "x" * 300, HOSTILE])
def test_a_file_name_is_portable_and_the_file_reads_back(model, dataset, tmp_path):
    result = result_of(dataset, model, [None, *truth(dataset)[1:]])
    path = result.save(tmp_path)
    assert re.fullmatch(r"\w[\w.-]{,150}", path.name, re.ASCII)
    assert (path.parent, read_result(path)) == (tmp_path, result)


def test_a_newer_format_asks_for_an_upgrade(dataset, tmp_path):
    path = result_of(dataset, "m", truth(dataset), format_version=99).save(tmp_path)
    with pytest.raises(UserError, match="Upgrade"):
        read_result(path)
