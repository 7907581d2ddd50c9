"""What a volunteer does on the review page, for Playwright. The volunteers are scripts."""

PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
# A phone freezes the tabs that are out of sight, and they hear of no change.
FROZEN = """
const listen = addEventListener;
addEventListener = (type, listener) => type === "storage" || listen(type, listener);
"""


def button(page, name):
    return page.get_by_role("button", name=name).first


def tap(page, *names):
    for name in names:
        button(page, name).tap()
        page.evaluate("lastTap = undefined")  # In place of a person's pause between taps.


def heading(page):
    return page.get_by_role("heading", level=1)


def started(page):
    page.wait_for_selector("#start:not([hidden])", state="attached")
    return page


def reload(page):
    page.reload()
    started(page)


def practise(page):
    tap(page, "Пачаць")
    for _ in range(3):
        page.keyboard.press("2")
        page.keyboard.press("Enter")


def answer(page, desk, entries, wrong=()):
    for entry in entries:
        assert page.text_content("#hypothesis") == entry.hypothesis
        tap(page, desk.word(entry.id, right=entry not in wrong), "Далей")


def texts(page):
    return [box.input_value() for box in page.locator(".part textarea").all()]


def finish(page):
    """Stop, and give all that the page hands in."""
    if page.locator("#item").is_visible():
        tap(page, "Скончыць")
    return "\n".join(texts(page))


def storage(page):
    return page.evaluate("({ ...localStorage })")
