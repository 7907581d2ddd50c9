"""A maintainer's desk: a workspace, and scripted answers to its review sheets.

The answers are made from the dataset's own labels, and go only into a temporary workspace.
"""

import csv
import json
import zlib
from dataclasses import asdict

from belcb import build
from belcb.base.files import json_lines, write_text
from belcb.base.paths import EditionFolder, Workspace
from belcb.building.editions.store import last_build
from belcb.building.review.importing import import_files
from belcb.building.review.records import open_reviews
from belcb.building.review.sheets import ExportOptions, export
from belcb.building.review.status import status
from belcb.data.items import BELARUSIAN, LABELS, Verdict
from support.data import synthetic_groups


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def ids(rows):
    return [row["id"] for row in rows]


def group_ids(dataset, split="test"):
    return {row["group_id"] for row in dataset.splits[split]}


class Desk:
    def __init__(self, folder, spec=None):
        self.folder, self.spec = folder, spec
        self.workspace = Workspace(folder / "out")

    def with_edition(self, test=12, reserve=4, disputed=2, validation=0, seed=0):
        edition = EditionFolder(self.folder / f"edition-{seed}")
        self.groups = synthetic_groups(disputed + test + validation + reserve, seed)
        doubted = {group.items[0].id for group in self.groups[:disputed]}
        verdicts = [
            Verdict(item.id, "exchange:synthetic", None if item.id in doubted else item.label)
            for group in self.groups
            for item in group.items
        ]
        write_text(edition.verdicts, json_lines(map(asdict, verdicts)))
        write_text(edition.candidates / "a.jsonl", json_lines(map(_record, self.groups)))
        write_text(
            edition.plan,
            f'per_label = {test}\nvalidation_per_label = {validation}\nwriter = "exchange:test"\n',
        )
        self.spec = edition.root
        self.build()
        return self

    def build(self):
        self.dataset = build(str(self.spec), self.workspace.root).dataset
        self.candidates = last_build(self.workspace).candidates
        lines = map(
            json.loads,
            self.workspace.last_build.candidates.joinpath("build.jsonl").read_bytes().splitlines(),
        )
        self.statuses = {line["key"]: line["status"] for line in lines}
        self.items = {item.id: item for c in self.candidates for item in c.group.items}
        self.group_of = {item.id: c.group for c in self.candidates for item in c.group.items}
        return self.dataset

    def rewrite(self, item_id):
        """Give an item of the synthetic edition another hypothesis, and build."""
        record = _record(self.group_of[item_id])
        for stored in record["items"]:
            if stored["hypothesis"] == self.items[item_id].hypothesis:
                stored["hypothesis"] = stored["hypothesis"].replace("прачытала", "напісала")
        write_text(self.spec / "candidates" / f"b-{item_id}.jsonl", json_lines([record]))
        return self.build()

    def export(self, name="sheet.csv", **request):
        return export(self.workspace, self.folder / name, ExportOptions(**request))

    def sheets(self, **request):
        return [read_csv(self.folder / path) for path in self.export(**request)["sheets"]]

    def sheet(self, **request):
        [rows] = self.sheets(**request)
        return rows

    def word(self, item_id, *, right=True):
        return BELARUSIAN[LABELS[LABELS.index(self.items[item_id].label) - (not right)]]

    def fill(self, rows, wrong=(), unnatural=(), blank=()):
        """The rows with the dataset's labels, except for the ids given."""
        return [
            row
            if row["id"] in blank
            else row
            | {
                "Метка": self.word(row["id"], right=row["id"] not in wrong),
                "Натуральна": "Не" if row["id"] in unnatural else "",
            }
            for row in rows
        ]

    def take(self, rows, reviewer="a", **options):
        path = write_csv(self.folder / "returned.csv", rows)
        return import_files(self.workspace, [path], reviewer, **options)

    def answer(self, rows, reviewer="a", **exceptions):
        return self.take(self.fill(rows, **exceptions), reviewer)

    def tasks(self, **request):
        self.export("tasks.json", **request)
        return json.loads((self.folder / "tasks.json").read_text(encoding="utf-8"))

    def take_json(self, value, reviewer="team"):
        path = self.folder / "export.json"
        path.write_text(json.dumps(value), encoding="utf-8")
        return import_files(self.workspace, [path], reviewer)

    def page(self, name="page.html", **request):
        """Export a page, and return the journal's record of it."""
        self.export(name, **request)
        key = page_data(self.folder / name)["page"]
        with open_reviews(self.workspace) as reviews:
            return next(sheet for sheet in reviews.sheets.values() if sheet.page == key)

    def paste(self, text, reviewer=None, encoding="utf-8", **options):
        (self.folder / "chat.txt").write_text(text, encoding=encoding)
        return import_files(self.workspace, [self.folder / "chat.txt"], reviewer, **options)

    def status(self, **options):
        return status(self.workspace, **options)

    @property
    def card(self):
        return (self.workspace.dataset / "README.md").read_text(encoding="utf-8")


def page_data(path):
    html = path.read_text(encoding="utf-8")
    return json.loads(html.partition('type="application/json">')[2].partition("</script>")[0])


def hand_in(sheet, count=None, *, code="0000000a", wrong=(), times=None, **fields):
    """The text of a page on which the first `count` items got our labels, but for some places.

    Without the `times` of its answers, it is in format 1, which release 0.2's page wrote.
    """
    labels = [LABELS.index(entry.label) for entry in sheet.entries[:count]]
    marks = "".join(str((label + (n in wrong)) % 3 + 1) for n, label in enumerate(labels))
    record = {"format_version": 1, "page": sheet.page, "reviewer": code, "revision": len(marks)}
    record |= {"part": 1, "parts": 1, "first": 0, "marks": marks, "comments": {}}
    if times:
        ages = [max(times) - time for time in times]
        record |= {"format_version": 2, "revision": max(times), "ages": ages}
    return encoded(json.dumps(record | fields).encode())


def encoded(data):
    return f"BELCB BEGIN {data.hex(' ', 16)}{zlib.crc32(data):08x} BELCB END"


def annotation(label=None, *, by=7, at="2026-12-01", cancelled=False, **controls):
    """One annotation as Label Studio exports it. `by` is an account's number or its object."""
    result = [
        {
            "id": f"r-{name}",
            "type": "textarea" if name == "comment" else "choices",
            "value": {"text" if name == "comment" else "choices": [word]},
            "origin": "manual",
            "to_name": "hypothesis",
            "from_name": name,
        }
        for name, word in {**controls, "label": label}.items()
        if word
    ]
    return {
        "id": 501,
        "completed_by": by,
        "result": result,
        "reviews": [],
        "history": [{"id": 601, "result": result, "action": "submitted"}],
        "was_cancelled": cancelled,
        "ground_truth": False,
        "created_at": f"{at}T09:00:00.000000Z",
        "updated_at": f"{at}T09:00:00.000000Z",
        "lead_time": 12.5,
        "prediction": {},
    }


def annotated(task, *annotations, number=41, drafts=(), predictions=()):
    return {
        "id": number,
        "annotations": list(annotations),
        "drafts": list(drafts),
        "predictions": list(predictions),
        "data": task["data"],
        "meta": {},
        "project": 3,
    }


def _record(group):
    return {
        "key": group.origin.article_id,
        "source": group.origin.source,
        "article_id": group.origin.article_id,
        "premise": group.items[0].premise,
        "items": [{"label": item.label, "hypothesis": item.hypothesis} for item in group.items],
    }
