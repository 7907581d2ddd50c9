"""Synthetic prose with discourses in it, and a scripted writer and raters for the natural recipe.

A clause carries its rating in a number, which only `rate` decodes.
"""

import csv
import hashlib
import re

from belcb.base.paths import EditionFolder
from belcb.data.scale import signed
from support import writers
from support.data import PEOPLE, PLACES

RATINGS = (3, -3, 0, 2, -2, 0)
TAGS = {"predicate": "ведаць", "operator": "negation", "complementiser": "што", "person": "third"}


def clause(number):
    return f"{PEOPLE[number % len(PEOPLE)]} прачытала {number} старонак у {PLACES[number % 5]}"


def chapter(number):
    """Paragraphs with three true discourses, and one sentence that only looks like one."""
    paragraphs = []
    for n in range(3 * number, 3 * number + 3):
        paragraphs += [
            f"Ішоў {n}-ы дзень жніва. Сонца стаяла высока ўжо {n} хвілін.",
            f"— Стары не ведаў, што {clause(n)}.",
        ]
    return [
        *paragraphs,
        f"Прайшло {number} гадоў. Усе маўчалі. Ён не ведаў, што рабіць у {number} годзе.",
    ]


def write(prompt):
    answers = []
    for unit in writers.units(prompt):
        found = re.search(r"што ([^.]* старонак [^.]*\.)$", unit["paragraph"])
        said = {"hypothesis": found[1], **TAGS} if found else {}
        answers.append({"index": unit["index"], "discourse": bool(found), **said})
    return writers.reply(answers)


def rating_of(hypothesis):
    return RATINGS[int(re.search(r"(\d+) старонак", hypothesis)[1]) % len(RATINGS)]


def rate(prompt):
    return writers.reply(
        [
            {"index": u["index"], "rating": signed(rating_of(u["hypothesis"])), "natural": True}
            for u in writers.units(prompt)
        ]
    )


def write_config(folder, chapters=12, top="per_label = 6", source=""):
    with (folder / "prose.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [("\n".join(chapter(n)), f"Аўтар {n % 2}", f"Твор {n}") for n in range(chapters)]
        csv.writer(file).writerows([("text", "author", "title"), *rows])
    sources = (
        f'[[sources]]\nname = "prose"\npath = "prose.csv"\nlicence = "public-domain"\n{source}'
    )
    (path := folder / "mine.toml").write_text(f'recipe = "natural"\n{top}\n{sources}', "utf-8")
    return path


def page(chapters):
    """A work as knihi.com lays it out."""
    body = "".join(
        f'<h3><a id="chapter{n + 1}"></a>{n + 1}</h3>\n' + "".join(f"<p>{p}</p>\n" for p in own)
        for n, own in enumerate(chapters)
    )
    return (
        "<!-- HEADER_FIELD Authors: Аўтар -->\n<!-- HEADER_FIELD Title: Жніво -->\n"
        f"<!-- BOOK_BEGIN -->\n{body}<!-- BOOK_END -->\n"
    )


def pinned_edition(folder, writer, chapters=4):
    """An edition with no items yet, whose one file lies in `folder`."""
    (folder / "work.html").write_text(page(map(chapter, range(chapters))), "utf-8")
    sha256 = hashlib.sha256((folder / "work.html").read_bytes()).hexdigest()
    (edition := EditionFolder(folder / "mine")).root.mkdir()
    edition.plan.write_text(
        f'recipe = "natural"\nper_label = 3\nreaders = 3\nwriter = "{writer}"\n'
        '[[sources]]\nname = "prose"\nformat = "knihi"\nlicence = "public-domain"\n'
        f'files = [{{name = "work.html", url = "http://127.0.0.1:9/w", sha256 = "{sha256}"}}]\n'
    )
    return edition
