"""A review's summary in sentences, for the card and the terminal alike."""

from collections.abc import Mapping
from typing import Any

from belcb.analysis.wording import percent


def findings(summary: Mapping[str, Any]) -> list[str]:
    reviewed, items = summary["reviewed"], summary["test_items"]
    lines = [
        f"Coverage: {reviewed} of {items} test items ({percent(reviewed / items)}%), "
        f"{summary['reviewed_twice']} of them by two or more people.",
        f"Reviewers: {summary['reviewers']}. Answers: {summary['answers']}. "
        f"Set aside because the text changed: {summary['set_aside']}.",
    ]
    if summary["answers"]:
        lines += [
            *_agreement(summary["agreement"], items),
            _alpha(summary["alpha"]),
            f"Groups rejected: {summary['groups_rejected']}. "
            f"Disputed groups confirmed: {summary['groups_restored']}.",
        ]
    return lines


def _agreement(found: Mapping[str, Any] | None, items: int) -> list[str]:
    if not found:
        return ["Agreement with the labels: not measured, for want of a labelled random sample."]
    low, high = found["ci95_low"], found["ci95_high"]
    interval = "no interval" if low is None else f"95% interval {percent(low)} to {percent(high)}"
    lines = [
        f"Agreement with the labels: {percent(found['value'])}% ({interval}), on {found['n']} "
        f"answered of {found['drawn']} randomly drawn items, including any removed since. "
        f"Called unnatural: {percent(found['unnatural'])}%."
    ]
    if newer := items - found["represents"]:
        lines.append(
            f"Test items that joined after the draw, and are outside that figure: {newer}."
        )
    return lines


def _alpha(found: Mapping[str, Any]) -> str:
    if not found["n"]:
        return "Krippendorff's alpha: not measured, since no item has labels from two people."
    if found["value"] is None:
        return (
            "Krippendorff's alpha: undefined, since every shared item got one and the same label."
        )
    return f"Krippendorff's alpha between reviewers: {found['value']:.3f}, on {found['n']} items."
