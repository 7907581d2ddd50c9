"""What earlier releases stored, made ready for today's code. Nothing else knows an old format.

Release 0.1 wrote format 1 of everything. Release 0.2 wrote journals of format 1, and results,
reviews and editions of format 2. Fields that an older record lacks take their defaults.
"""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from belcb.base.files import read_lines, read_utf8
from belcb.base.paths import EditionFolder, Workspace
from belcb.data.items import Group, Verdict

if TYPE_CHECKING:
    from belcb.base.journal import Journal

_OWNERS, _MIGRATED = "scope-owner", "migrated"
# The versions that release 0.2's texts of a prompt had. Results under them still count.
_EARLIER_PROMPTS = {"en": ("10fc54b0", "575dd53f")}
_SIGNED_RESULTS = 3  # The first format whose models have signatures.


def journal_of_format_1(journal: "Journal") -> None:
    """Mark a journal as one that may hold replies under 0.1's scopes. Stamp its cleaning rules."""
    journal.put(_MIGRATED, {"format": 1})
    if journal.all("passage-rules"):
        return
    # Release 0.2 stamped every build. Without a stamp, a writer's answers are from 0.1.
    answers = [json.loads(answer) or {} for answer in journal.all("answer").values()]
    has_written = any("hypothesis" in answer or "entailment" in answer for answer in answers)
    if has_written or (journal.all("grouping") and not answers):
        journal.put("passage-rules", {"passage-rules": 1})


def owns_older_replies(
    journal: "Journal", model: str, older_scope: str, owner: str, dry_run: bool = False
) -> bool:
    """Whether a run finds its replies under the scope that 0.1 gave them.

    That scope held neither a server's port nor a run's name, so it belongs to the first run that
    asked for it. A reply's key hashes its prompt, which is not stored, so none can be moved.
    """
    with journal.transaction():
        if not journal.all(_MIGRATED):
            return False
        if owners := journal.get(_OWNERS, [older_scope]):
            return bool(owners[older_scope] == owner)
        if dry_run:
            return True
        journal.put(_OWNERS, {older_scope: owner})
    replies = journal.all("reply").values()
    if any(reply["asked"] == model and "finish" not in reply for reply in replies):
        logging.getLogger(__name__).warning(
            "This run adopts the replies of %s that an earlier release journalled.", model
        )
    return True


class _CandidateOfFormat1(BaseModel):
    group: Group
    fault: str | None
    verdicts: list[Verdict]
    guesses: list[Verdict]


def last_build_of_format_1(workspace: Workspace, journal: "Journal") -> None:
    """Write `last-build/`. Format 1 had the candidates in one file and the plan in the journal."""
    from belcb.building.editions import store

    path = workspace.root / "candidates.jsonl"
    if not path.exists():
        return
    provenance = json.loads(read_utf8(workspace.dataset / "provenance.json"))
    texts = {key: provenance[key] for key in ("recipe", "description", "attribution", "limits")}
    rules = journal.all("rules").get("rules", {})
    plan = store.EditionPlan(**texts, **rules, writer=provenance["writers"][0])
    candidates = [
        store.Candidate(stored.group, stored.fault, stored.verdicts, stored.guesses)
        for stored in read_lines(path, _CandidateOfFormat1)
    ]
    store.write_edition(workspace.last_build, plan, dict.fromkeys(candidates, ""))


def edition_of_format_1(folder: EditionFolder) -> Any:
    """The edition's dataset.

    Format 1 stores no rows. They are selected in memory, since the folder may be read-only.
    """
    from belcb.building.editions import store

    return store.edition_dataset(folder)


def stated_metrics(result: Any, share_of_labels: float) -> dict[str, float | None]:
    """A result's metrics by today's definition, given the share of the labels that its items have.

    Older macro averages also took in the labels that no item has, each as a zero.
    """
    metrics = dict(result.metrics)
    if result.format_version < _SIGNED_RESULTS:
        for name, value in result.metrics.items():
            if value and not name.startswith("accuracy"):
                metrics[name] = value / share_of_labels
    return metrics


def has_earlier_prompt(result: Any) -> bool:
    return result.prompt_version in _EARLIER_PROMPTS.get(result.setup.prompt, ())


def without_repeated(results: Sequence[Any]) -> list[Any]:
    """Leave out an older result that a newer one repeats, answer for answer, with a signature."""

    def outcome(result: Any) -> tuple[Any, ...]:
        spec = result.spec
        settings = tuple(tag for tag in spec.model.settings if not tag.startswith("server "))
        unsigned = replace(spec, model=replace(spec.model, signature=None, settings=settings))
        return unsigned.key, tuple(prediction.label for prediction in result.predictions)

    newer = {outcome(result) for result in results if result.format_version >= _SIGNED_RESULTS}
    return [
        result
        for result in results
        if result.format_version >= _SIGNED_RESULTS or outcome(result) not in newer
    ]
