import pytest

from belcb.base.paths import EDITIONS
from support.reviewing import Desk
from support.volunteers import PHONE, started


@pytest.fixture(autouse=True)
def scripted_answers_reach_no_shipped_edition():
    before = {path: path.read_bytes() for path in EDITIONS.glob("*/review.json")}
    yield
    assert {path: path.read_bytes() for path in EDITIONS.glob("*/review.json")} == before


@pytest.fixture
def desk(tmp_path):
    """12 test triples, with 4 in reserve and 2 that the validator disputed."""
    return Desk(tmp_path).with_edition()


@pytest.fixture
def phone(browser, desk):
    """Opens the desk's page offline. A script error, a dialog or any request fails the test.

    A page's `context` is its device.
    """
    faults, contexts = [], []

    def open_page(context=None, before="", name="page.html"):
        url = (desk.folder / name).as_uri()
        contexts.append(context or browser.new_context(offline=True, **PHONE))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        page.add_init_script(before or ";")
        page.goto(url)
        return started(page)

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
