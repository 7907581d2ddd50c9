"""The review page in Firefox. The reviewer is a script."""

import time

import pytest
from marionette_driver import By, Wait

from belcb.building.review.importing import import_files

pytestmark = pytest.mark.programs


def test_back_reload_saving_and_erasing(desk, firefox):
    def press(*selectors):
        for selector in selectors:
            firefox.find_element(By.CSS_SELECTOR, selector).click()
            time.sleep(0.4)  # Any sooner, the next click could count as half of a double tap.

    def wait_for(text):
        Wait(firefox).until(lambda _: text in firefox.find_element(By.TAG_NAME, "body").text)

    desk.page(sample=4)
    firefox.navigate((desk.folder / "page.html").as_uri())
    press("#start", *["#labels button", "#next"] * 6)
    wait_for("Заданне 4 з 4")
    firefox.go_back()
    wait_for("Заданне 3 з 4")
    firefox.refresh()
    press("#people button")
    wait_for("Заданне 3 з 4")

    press("#stop", "#save")
    saved = desk.folder / "downloads" / firefox.find_element(By.ID, "file").text
    Wait(firefox, timeout=30).until(lambda _: saved.exists() and saved.stat().st_size)
    assert import_files(desk.workspace, [saved]).new == 3

    press("#to-erase", "#erase-mine")
    assert firefox.execute_script("return window.localStorage.length") == 0
