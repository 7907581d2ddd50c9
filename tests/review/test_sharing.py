"""A seeded property: however people share devices, each one's last answer to an item counts once.

Scripts use the real page in Chromium, and note what they did. The import must agree with the notes.
"""

import json
import random
from dataclasses import dataclass, field
from itertools import count

import pytest

from belcb.data.items import LABELS
from support.reviewing import Desk
from support.volunteers import FROZEN, reload, storage, texts

pytestmark = pytest.mark.programs

PEOPLE, VISITS = ("ala", "bo", "cyryl"), 24
# It presses a control only if a person could see it.
PRESS = """(selector) => {
  const control = document.querySelector(selector);
  if (!control?.checkVisibility()) throw Error(`${selector} is not on the screen`);
  control.click();
}"""


@pytest.fixture
def desk(tmp_path):
    """Six items, so that pages overlap."""
    return Desk(tmp_path).with_edition(test=2, reserve=0, disputed=0)


@dataclass
class Device:
    """`codes` are by person, and `given` holds (time, label) by person, page and item."""

    tabs: list = field(default_factory=list)
    codes: dict = field(default_factory=dict)
    given: dict = field(default_factory=dict)
    stored: str | None = None


class Visit:
    """One person at one tab, who does only what its screen offers."""

    def __init__(self, person, device, tab, sheet):
        self.person, self.device, self.tab, self.sheet = person, device, tab, sheet
        self.given = device.given.setdefault(person, {}).setdefault(sheet.page, {})
        wait = "(stored) => localStorage.getItem('belcb-device') === stored"
        tab.wait_for_function(wait, arg=device.stored)

    def screen(self):
        return self.tab.evaluate("document.querySelector('main:not([hidden])').id")

    def press(self, *selectors):
        for selector in selectors:
            self.tab.evaluate(PRESS, selector)

    def sit_down(self):
        reload(self.tab)
        if code := self.device.codes.get(self.person):
            self.tab.get_by_role("button", name=code).dispatch_event("click")
        elif self.screen() == "who":
            self.press("#newcomer")

    def reach_an_item(self):
        if self.screen() != "item":
            self.press("#start" if self.screen() == "intro" else "#resume")
        while self.tab.locator("#is-practice").is_visible():
            self.press("#labels button", "#next")

    def label(self, label, time):
        self.reach_an_item()
        item = self.sheet.entries[int(self.tab.text_content("#number")) - 1]
        self.press(f"#labels > :nth-child({LABELS.index(label) + 1})", "#next")
        self.given[item.id] = time, label
        self.device.codes[self.person] = json.loads(storage(self.tab)["belcb-device"])["holder"]

    def go_back(self):
        self.reach_an_item()
        if self.tab.text_content("#number") != "1":
            self.press("#back")

    def hand_in(self):
        if self.screen() != "hand-in":
            self.reach_an_item()
            self.press("#stop")
        return (
            self.person,
            self.device.codes[self.person],
            "\n".join(texts(self.tab)),
            {**self.given},
        )

    def erase(self):
        self.press("#to-erase", "#erase-mine")
        code = self.device.codes.pop(self.person)
        del self.device.given[self.person]
        assert code not in str(storage(self.tab))

    def leave(self):
        self.device.stored = storage(self.tab).get("belcb-device")


def use_the_pages(rng, desk, phone):
    """Gives each hand-in's person, code and text, with the answers that it should hold."""
    sheets = {f"{n}.html": desk.page(f"{n}.html", sample=n) for n in (3, 4, 6)}
    devices, clock, returned = [Device(), Device()], count(), []
    for device in devices:
        for name in rng.choices([*sheets], k=3):
            context = device.tabs[0][0].context if device.tabs else None
            tab = phone(context, before=rng.choice(["", FROZEN]), name=name)
            device.tabs.append((tab, sheets[name]))
    for _ in range(VISITS):
        device = rng.choice(devices)
        visit = Visit(rng.choice(PEOPLE), device, *rng.choice(device.tabs))
        code = device.codes.get(visit.person)
        holder = json.loads(device.stored or "{}").get("holder")
        # A tab that still shows someone else's answers must take none.
        if visit.tab.evaluate("reviewer") not in (holder, None):
            visit.tab.keyboard.press("1")
            assert storage(visit.tab).get("belcb-device") == device.stored
        if not code or not code == holder == visit.tab.evaluate("reviewer"):
            visit.sit_down()
        for _ in range(rng.randint(1, 4)):
            if rng.random() < 0.4:
                visit.go_back()
            visit.label(rng.choice(LABELS), next(clock))
        if rng.random() < 0.7:
            returned.append(visit.hand_in())
            ending = rng.choice(["erase", "hand over", "leave it open", "leave it open"])
            if ending == "erase":
                visit.erase()
            elif ending == "hand over":
                visit.press("#hand-over")
        visit.leave()
    return returned


@pytest.mark.parametrize("seed", range(6))
def test_each_persons_last_answer_to_each_item_counts_exactly_once(desk, phone, seed):
    rng, is_named = random.Random(seed), seed % 2
    returned = use_the_pages(rng, desk, phone)
    last = {}
    for person, code, _, given in returned:
        for item, timed in given.items():
            key = person if is_named else code, item
            last[key] = max(last.get(key, timed), timed)

    files = returned + rng.choices(returned, k=len(returned))
    rng.shuffle(files)
    new = 0
    while files:
        size = 1 if is_named else rng.randint(1, 4)
        batch, files = files[:size], files[size:]
        name = batch[0][0] if is_named else None
        done = desk.paste("\n".join(text for _, _, text, _ in batch), name)
        assert (done.unreadable, done.set_aside, done.warnings) == ([], [], [])
        new += done.new
        # What the import says that it counted is what the texts hold and what now stands.
        standing = {(a["reviewer"], a["id"], a["label"]) for a in details(desk)}
        offered = {
            (name or code, item, label)
            for _, code, _, given in batch
            for item, (_, label) in given.items()
        }
        assert (done.answers, len(done.replaced)) == (
            len(offered & standing),
            len(offered - standing),
        )

    counted = sorted((a["reviewer"], a["id"], a["label"]) for a in details(desk))
    assert counted == sorted((*key, label) for key, (_, label) in last.items())
    assert new == desk.status()["answers"] == len(last)


def details(desk):
    return desk.status(with_answers=True)["details"]
