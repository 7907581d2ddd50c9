"""What a reader finds on the report's page, for Playwright."""

from urllib.parse import parse_qs

from support.data import synthetic_dataset
from support.scored import commitment_dataset

DATASET, COMMITMENT = synthetic_dataset(24), commitment_dataset()


def place(page, name):
    return page.locator(f'[id="{name}"]')


def order(page):
    return page.locator(".board:visible .leaderboard tr[data-tier] .name").all_inner_texts()


def address(page):
    path, _, query = page.evaluate("location.hash")[1:].partition("?")
    return path, {name: value for name, [value] in parse_qs(query).items()}


def open_all(page):
    page.wait_for_selector(".board:visible .item")
    page.evaluate("document.querySelectorAll('details').forEach((box) => { box.open = true; })")
