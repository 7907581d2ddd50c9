"""Take a screenshot of a report with headless Chromium.

    python scripts/screenshot.py out/report/index.html --last score --to docs/report.png

It uses the system's Chromium or Chrome, or else the one from `playwright install chromium`.
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

SCREENS = {"laptop": {"width": 1200, "height": 800}, "phone": {"width": 390, "height": 844}}
SECTIONS = ("top", "score", "example", "overview", "board", "plot", "tiers", "twin1", "twin2")
SECTIONS += ("twin3", "beyond", "gaps", "slices", "confusion", "runs", "items", "about", "submit")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("page", type=Path, help="a report's index.html")
    parser.add_argument("--to", type=Path, default=Path("report.png"))
    parser.add_argument("--screen", choices=SCREENS, default="laptop")
    parser.add_argument("--board", default="", help="an edition or twin, such as words:en")
    parser.add_argument("--language", choices=("en", "be"), default="en")
    parser.add_argument("--first", choices=SECTIONS, default="top", help="start with this section")
    parser.add_argument(
        "--last", choices=SECTIONS, default="overview", help="end with this section"
    )
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--scale", type=float, default=1.5, help="image pixels to a page pixel")
    options = parser.parse_args()
    if not options.page.is_file():
        parser.error(f"{options.page} does not exist. Run `belcb report` first.")

    installed = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=next(installed, None))
        page = browser.new_page(
            viewport=SCREENS[options.screen],
            device_scale_factor=options.scale,
            color_scheme="dark" if options.dark else "light",
        )
        address = f"{options.page.resolve().as_uri()}#{options.board.replace(':', '-')}/top"
        page.goto(f"{address}?lang={options.language}")
        page.wait_for_selector("header:focus")
        board = page.locator(".board:visible").get_attribute("id")
        if options.board.replace(":", "-") not in ("", board):
            parser.error(f"the report has no edition '{options.board}'")

        def box(section: str) -> dict[str, float]:
            found = page.query_selector(f'[id="{board}/{section}"], [id="/{section}"]')
            if found is None:
                parser.error(f"the report has no section '{section}' on {board}")
            return found.bounding_box()

        top = max(0, box(options.first)["y"] - 16)
        bottom = box(options.last)["y"] + box(options.last)["height"] + 24
        if bottom <= top:
            parser.error("--last must not come before --first")
        clip = {"x": 0, "y": top, "width": page.viewport_size["width"], "height": bottom - top}
        page.screenshot(path=options.to, full_page=True, clip=clip)
    print(f"Wrote {options.to}")


if __name__ == "__main__":
    main()
