"""`belcb review fix`: a better hypothesis, kept in the journal and judged afresh by each build."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from belcb.base.belarusian.spelling import normalise
from belcb.base.errors import Pending, UserError, validated
from belcb.base.paths import Workspace
from belcb.building.candidates import Candidate, CandidatePool, Status
from belcb.building.config import Config, StageSettings
from belcb.building.judging import judge_in_turn, validator_stages
from belcb.building.review.decide import REJECTED, decide
from belcb.building.review.records import Correction, Reviews, open_reviews
from belcb.building.stage import Stage
from belcb.data.items import Group, Item
from belcb.providers.broker import Broker
from belcb.recipes import RECIPES

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fixed:
    """A recorded correction. `ids` maps each changed item's old id to its new one.

    `still_rejected` are items that reviewers rejected. They keep the group out of the dataset,
    whatever the `readers` say of the correction.
    """

    ids: dict[str, str]
    hypothesis: str
    readers: tuple[str, ...]
    still_rejected: tuple[str, ...] = ()


def fix(workspace: Workspace, item_id: str, hypothesis: str, readers: Sequence[str] = ()) -> Fixed:
    """Record a new hypothesis for an item, and for the items of its group that share the old one.

    `readers` judge an edition's correction. They default to those last named, or to exchange files.
    """
    item_id, hypothesis = item_id.strip().casefold(), normalise(hypothesis)
    with open_reviews(workspace) as reviews:
        pool, earlier = reviews.pool, reviews.corrections
        group, item = _find(item_id, corrected(pool, earlier))
        # A correction may be repeated in order to name other readers for it.
        is_reassigned = readers and item.id in {c.new_id for c in earlier}
        if item.hypothesis == hypothesis and not is_reassigned:
            raise UserError(f"{item_id} has this hypothesis already. Give another.")
        readers = _choose_readers(readers, earlier, pool.plan.readers)
        correction = Correction(
            item_id=item.id,
            new_id=replace(item, hypothesis=hypothesis).id,
            hypothesis=hypothesis,
            readers=readers,
        )
        new_group = _apply(group, [correction])
        for candidate in corrected(pool, [*earlier, correction]).candidates:
            if candidate.group == new_group and (drop_reason := candidate.drop_reason):
                raise UserError(f"The corrected group fails a check: {drop_reason}. Reword it.")
        status = decide(reviews).status
        reviews.add(correction)
    pairs = zip(group.items, new_group.items, strict=True)
    ids = {old.id: new.id for old, new in pairs if new.hypothesis == hypothesis}
    rejected = tuple(item.id for item in new_group.items if status.get(item.id) == REJECTED)
    return Fixed(ids, hypothesis, correction.readers, rejected)


def _choose_readers(
    named: Sequence[str], earlier: Sequence[Correction], needed: int
) -> tuple[str, ...]:
    for reader in named:
        validated(StageSettings, {"model": reader}, "Name a reader such as exchange:NAME.")
    if named:
        if len(set(named)) != needed:
            raise UserError(
                f"Items here need {needed} different readers. Give --reader that often."
            )
        return tuple(dict.fromkeys(named))
    for correction in reversed(earlier):
        if len(correction.readers) == needed:
            return correction.readers
    return tuple(f"exchange:correction-reader-{n + 1}" for n in range(needed))


def corrected(pool: CandidatePool, corrections: Sequence[Correction]) -> CandidatePool:
    """The pool with the corrections applied. Only unchanged items keep their verdicts."""
    groups = {c: _apply(c.group, corrections) for c in pool.candidates if not c.drop_reason}
    changed = {c: group for c, group in groups.items() if group != c.group}
    if not changed:
        return pool
    recipe = RECIPES[pool.plan.recipe]
    # Unchanged groups fill `seen` first, so that a duplicate is blamed on the correction.
    seen: set[str] = set()
    for candidate, group in groups.items():
        if candidate not in changed:
            recipe.drop_reason(group, seen)
    replacements = {}
    for candidate, group in changed.items():
        ids = {item.id for item in group.items}
        replacements[candidate] = Candidate(
            group,
            recipe.drop_reason(group, seen),
            verdicts=[verdict for verdict in candidate.verdicts if verdict.item_id in ids],
            guesses=[guess for guess in candidate.guesses if guess.item_id in ids],
            original=candidate,
            is_rated=candidate.is_rated,
        )
    return replace(pool, candidates=[replacements.get(c, c) for c in pool.candidates])


def judge_corrections(
    reviews: Reviews, config: Config | None, broker: Broker
) -> tuple[CandidatePool, Pending | None]:
    """Have the corrected groups judged. Returns the pool, and `Pending` if verdicts are awaited.

    A build goes on without the groups that still await theirs.
    """
    pool = corrected(reviews.pool, reviews.corrections)
    changed = [c for c in pool.candidates if c.original and not c.drop_reason]
    recipe = RECIPES[pool.plan.recipe]
    by_readers: dict[tuple[str, ...], list[Candidate]] = {}
    for candidate in changed:
        ids = {item.id for item in candidate.group.items}
        last_correction = [c for c in reviews.corrections if c.new_id in ids][-1]
        # A config's own validators judge every correction, whoever was named.
        readers = () if config else last_correction.readers
        by_readers.setdefault(readers, []).append(candidate)
    pending = None
    for readers, candidates in by_readers.items():
        validators = config.validators if config else [StageSettings(model=r) for r in readers]
        guesser = Stage(recipe.guess, config.guesser, broker) if config and config.guesser else None
        try:
            judge_in_turn(candidates, validator_stages(recipe, validators, broker), guesser)
        except Pending as error:
            pending = error
    for candidate in changed:
        _warn_of_outcome(candidate, pool.plan.readers, is_pending=pending is not None)
    return pool, pending


def _warn_of_outcome(candidate: Candidate, readers: int, *, is_pending: bool) -> None:
    group = candidate.group
    if cause := candidate.objection(readers):
        if is_pending and cause == Status.NO_VERDICT:
            cause = "it awaits its verdicts"
        logger.warning("The corrected group %s does not pass: %s.", group.id, cause)
    elif candidate.original and group.labels != candidate.original.group.labels:
        logger.warning("The corrected group %s is now rated %s.", group.id, *group.labels)


def _find(item_id: str, pool: CandidatePool) -> tuple[Group, Item]:
    """An item and its group. Until the next build, a corrected item is found by its old id too."""
    for candidate in pool.candidates:
        original = candidate.original or candidate
        for old, item in zip(original.group.items, candidate.group.items, strict=True):
            if item_id in (old.id, item.id) and not candidate.drop_reason:
                return candidate.group, item
    raise UserError(
        f"'{item_id[:40]}' is no item of the last build. Take the id from `belcb review status "
        "--answers` or the dataset: a corrected item has a new one."
    )


def _apply(group: Group, corrections: Iterable[Correction]) -> Group:
    for correction in corrections:
        if old := [item.hypothesis for item in group.items if item.id == correction.item_id]:
            items = (
                replace(item, hypothesis=correction.hypothesis) if item.hypothesis in old else item
                for item in group.items
            )
            group = replace(group, items=tuple(items))
    return group
