"""Reports with made-up answers, and a way to open them."""

import pytest

from belcb import load_dataset
from belcb.base.paths import Workspace
from belcb.publishing.folder import write_dataset
from belcb.report.write import report_on
from support.data import on_disk
from support.publishing import made_up
from support.readers import COMMITMENT, DATASET
from support.scored import answers_of, result_of, truth

ALIKE = "org/a-very-long-name-of-a-multilingual-model-tuned-on-inference-"


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    """Three models that miss the last 2, 9 and 30 items, and a second dataset."""
    workspace, right = Workspace(tmp_path_factory.mktemp("page")), truth(DATASET)
    write_dataset(DATASET, workspace.dataset)
    write_dataset(COMMITMENT, workspace.root / "other")
    for name, misses, parameters in (("best", 2, 10**8), ("big", 9, 10**10), ("awful", 30, 10**8)):
        labels = right[:-misses] + [None] * misses
        run = {"parameters": parameters, "warnings": [f"{name} was warned"] * (name != "big")}
        result_of(DATASET, name, labels, run=run).save(workspace.results)
    result_of(COMMITMENT, "best", truth(COMMITMENT)).save(workspace.results)
    return report_on(workspace.root, datasets=[str(workspace.root / "other")]).html


@pytest.fixture(scope="session")
def editions(tmp_path_factory):
    """Made-up answers on shipped editions: a listed model, a constant one, and one's own best."""
    workspace = Workspace(tmp_path_factory.mktemp("editions"))
    datasets = [load_dataset(name) for name in ("commitment", "words", "words:en")]
    for dataset in datasets:
        sure = [0.8] * len(dataset.test)
        weak = [
            None if row["operator"] == "modal" else label
            for row, label in zip(dataset.test, answers_of(dataset, 0.5), strict=True)
        ]
        result_of(dataset, "google/gemma-2-2b-it", weak).save(workspace.results)
        result_of(dataset, "org/own", answers_of(dataset, 0.9), confidence=sure).save(
            workspace.results
        )
        result_of(dataset, "org/same", ["neutral"] * len(sure)).save(workspace.results)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("belcb.report.write.export", lambda *_: [])
        return report_on(workspace.root, datasets=on_disk(workspace.root, *datasets)).html


@pytest.fixture(scope="session")
def core(tmp_path_factory):
    """Two models with long names on core: best in English, and worst in Łacinka."""
    workspace = Workspace(tmp_path_factory.mktemp("core"))
    for twin, skill in (("", 0.6), (":en", 0.9), (":be-latn", 0.2)):
        for dataset in (load_dataset(part + twin) for part in ("words", "frames")):
            for name, share in (("one", 1), ("two", 0.7)):
                head = {"method": "inference-head", "confidence": [0.8] * len(dataset.test)}
                result = made_up(dataset, ALIKE + name, skill * share, **head)
                result.save(workspace.results)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("belcb.report.write.export", lambda *_: [])
        return report_on(workspace.root).html


@pytest.fixture
def visit(browser):
    """Opens a page offline, and fails the test on a script error or a request for another file."""
    faults, pages = [], []

    def open_page(path, address="", width=1200, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or faults.append(r.url))
        page.goto(path.as_uri() + address)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
