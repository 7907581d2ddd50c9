import os
import shutil
from pathlib import Path

import pytest

from support import writers
from support.hub import Hub
from support.services import AnthropicServer, OpenAIServer


@pytest.fixture(scope="session")
def reference():
    """The folder of third-party reference data. Tests that use it are marked `reference`."""
    folder = os.environ.get("BELCB_REFERENCE")
    if not folder:
        pytest.fail("Set BELCB_REFERENCE to run the tests marked `reference`.")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def firefox(tmp_path):
    """Playwright drives only its own build of Firefox, so Mozilla's client drives the system's."""
    from marionette_driver.marionette import Marionette

    client = Marionette(
        bin=shutil.which("firefox-esr") or shutil.which("firefox"),
        app="fxdesktop",
        headless=True,
        port=0,
        gecko_log=str(tmp_path / "firefox.log"),
        prefs={
            "browser.download.folderList": 2,
            "browser.download.dir": str(tmp_path / "downloads"),
            "browser.download.alwaysOpenPanel": False,
        },
    )
    client.start_session()
    client.timeout.implicit = 10
    yield client
    client.quit()
    client.cleanup()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The test runs in its own folder, and whatever looks like a Hub id goes to this Hub."""
    monkeypatch.chdir(tmp_path)
    with Hub() as server:
        yield server.use(monkeypatch, tmp_path / "hf")


@pytest.fixture
def gpt(monkeypatch):
    with OpenAIServer(writers.write) as server:
        yield server.use(monkeypatch)


@pytest.fixture
def claude(monkeypatch):
    with AnthropicServer(writers.read) as server:
        yield server.use(monkeypatch)


@pytest.fixture(autouse=True)
def no_real_services(monkeypatch):
    """A developer's own keys and addresses never reach a test."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GEMINI_", "MISTRAL_")):
            monkeypatch.delenv(name)
    for name in ("HF_TOKEN", "BELCB_DATASET", "BELCB_CORPUS", "BELCB_CONTACT"):
        monkeypatch.delenv(name, raising=False)
