"""Scripted writers and readers for the loopback services, and configs that use them.

The text is synthetic. A hypothesis carries its label in a number, which only `read` decodes.
"""

import csv
import json
import random
import re

from belcb.data.items import BELARUSIAN, LABELS
from support.data import PEOPLE, PLACES, synthetic_passage


def units(prompt):
    """What a prompt asks about, in any of the three template forms."""
    if listed := re.findall(r'^\{"index": \d+, "(?:p|hypothesis": "[^…]).*$', prompt, re.MULTILINE):
        return [json.loads(line) for line in listed]
    passages = re.findall(r"У \d+ годзе \w+ пачала .*лістоў\.", prompt)
    hypotheses = re.findall(r"У \d+ годзе \w+ прачытала [^.]*\.", prompt) or [""] * len(passages)
    pairs = zip(passages, hypotheses, strict=True)
    return [{"index": n, "paragraph": p, "hypothesis": h} for n, (p, h) in enumerate(pairs, 1)]


def hypothesis(premise, label):
    rng = random.Random(f"{premise}/{label}")
    pages = 3 * rng.randrange(10**6, 3 * 10**6) + LABELS.index(label)
    year, person, place = rng.randrange(1900, 2020), rng.choice(PEOPLE), rng.choice(PLACES)
    return f"У {year} годзе {person} прачытала {pages} старонак у {place}."


def label_of(text):
    return LABELS[int(re.search(r"(\d+) старонак", text)[1]) % 3]


def chance(text):
    """A number in [0, 1) that depends on the text alone."""
    return random.Random(text).random()


def reply(answers):
    return json.dumps({"items": answers}, ensure_ascii=False)


def write(prompt):
    answers = []
    for unit in units(prompt):
        triple = {label.value: hypothesis(unit["paragraph"], label) for label in LABELS}
        answers.append({"index": unit["index"], "kind": "time", **triple})
    return reply(answers)


def read(prompt, doubt=0.0):
    """A blind reader that finds the share `doubt` of the items unclear."""
    answers = []
    for unit in units(prompt):
        text = unit["hypothesis"]
        word = "Незразумела" if chance(text) < doubt else BELARUSIAN[label_of(text)]
        answers.append({"index": unit["index"], "reason": "", "label": word, "natural": True})
    return reply(answers)


def write_original(prompt):
    """Favours entailment, and garbles its echo of the passage."""
    answers = []
    for unit in units(prompt):
        text = unit["paragraph"]
        label = random.Random(text).choices(LABELS, [2, 1, 1])[0]
        written = {"hypothesis": hypothesis(text, label), "label": BELARUSIAN[label]}
        answers.append({"text": text.replace("цікавых", "нудных"), **written})
    return json.dumps(answers if len(answers) > 1 else answers[0], ensure_ascii=False)


def approve(prompt, doubt=0.0):
    verdicts = [
        "Няправільны" if chance(u["hypothesis"]) < doubt else "Правільны" for u in units(prompt)
    ]
    return reply([{"index": n, "verdict": word} for n, word in enumerate(verdicts, 1)])


def write_config(
    folder, per_label=6, articles=(40, 40), top="", generator="", validator="", end=""
):
    """A config over synthetic CSV sources. The string arguments are more lines of TOML."""
    folder.mkdir(parents=True, exist_ok=True)
    sources, start = "", 0
    for name, count in zip(("wikipedia", "news"), articles, strict=False):
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            rows = [
                (synthetic_passage(n), f"https://example.org/{n}")
                for n in range(start, start + count)
            ]
            csv.writer(file).writerows([("text", "url"), *rows])
        sources += f'[[sources]]\nname = "{name}"\npath = "{name}.csv"\nlicence = "cc-by-sa-4.0"\n'
        start += count
    path = folder / "build.toml"
    path.write_text(
        f"per_label = {per_label}\n{top}\n{sources}"
        f"[generator]\n{generator}\n[validator]\n{validator}\n{end}\n",
        encoding="utf-8",
    )
    return path
