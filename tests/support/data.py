"""Synthetic datasets: Belarusian in form, with labels that nothing in the text gives away."""

import random

from belcb.data.dataset import Dataset
from belcb.data.items import LABELS, Group, Item, Origin
from belcb.data.provenance import Provenance
from belcb.data.rows import to_rows
from belcb.publishing.folder import write_dataset

PEOPLE = ["Алена", "Ганна", "Вольга", "Марыя", "Таццяна", "Святлана", "Наталля", "Зоя"]
PLACES = ["музеі", "школе", "бібліятэцы", "тэатры", "аптэцы", "рэдакцыі", "архіве", "майстэрні"]
KINDS = ["roles", "time", "quantity", "comparison"]


def synthetic_passage(number, seed=0):
    rng = random.Random(f"{seed}/{number}")
    first, second = rng.sample(PEOPLE, 2)
    return (
        f"У {rng.randrange(1900, 2020)} годзе {first} пачала працаваць у {rng.choice(PLACES)}. "
        f"Пазней {second} перадала ёй {number + 2} старых кніг і шмат цікавых лістоў."
    )


def synthetic_hypothesis(rng):
    return (
        f"У {rng.randrange(1900, 2020)} годзе {rng.choice(PEOPLE)} прачытала "
        f"{rng.randrange(5, 10**6)} старонак у {rng.choice(PLACES)}."
    )


def synthetic_groups(count, seed=0, start=0):
    groups = []
    for number in range(start, start + count):
        rng = random.Random(f"group/{seed}/{number}")
        premise, features = synthetic_passage(number, seed), {"kind": rng.choice(KINDS)}
        items = tuple(Item(premise, synthetic_hypothesis(rng), lab, features) for lab in LABELS)
        source = ("wikipedia", "news")[number % 2]
        url = f"https://example.org/{number}"
        origin = Origin(source, f"{source}:{number}", url, "cc-by-sa-4.0")
        groups.append(Group(items, origin, "exchange:synthetic"))
    return groups


def synthetic_dataset(groups=10, seed=0):
    splits = {
        "test": to_rows(synthetic_groups(groups, seed)),
        "validation": to_rows(synthetic_groups(4, seed, start=groups)),
    }
    return Dataset(splits, Provenance(name="synthetic", recipe="triples"))


def write_synthetic(folder, groups=10):
    write_dataset(synthetic_dataset(groups), folder)
    return folder


def on_disk(root, *datasets):
    """Each dataset's folder, as `--dataset` takes it."""
    folders = [root / f"data-{number}" for number in range(len(datasets))]
    for dataset, folder in zip(datasets, folders, strict=True):
        write_dataset(dataset, folder)
    return list(map(str, folders))


def write_two_labels(path):
    """A user's table, in which a pair is entailed or not."""
    lines = [
        f"{row['premise']},{row['hypothesis']},{'' if row['index'] % 2 else 'not_'}entailment"
        for row in synthetic_dataset(4).test
    ]
    path.write_text("\n".join(["premise,hypothesis,label", *lines]), encoding="utf-8")
    return path
