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
    """A recorded correction: each changed item's id before and after, and who will judge them.

    `still_rejected` are the group's items that keep it out whatever the verdicts.
    """

    ids: dict[str, str]
    hypothesis: str
    readers: tuple[str, ...]
    still_rejected: tuple[str, ...] = ()


def fix(workspace: Workspace, item_id: str, hypothesis: str, readers: Sequence[str] = ()) -> Fixed:
    """Every item of the group that has the same hypothesis gets the new one.

    `readers` judge an edition's correction. They default to those last named, or to exchange files.
    """
    item_id, hypothesis = item_id.strip().casefold(), normalise(hypothesis)
    with open_reviews(workspace) as reviews:
        pool, earlier = reviews.pool, reviews.corrections
        group, item = _find(item_id, corrected(pool, earlier))
        needed = pool.plan.readers
        if item.hypothesis == hypothesis and not (
            readers and item.id in {c.new_id for c in earlier}
        ):
            raise UserError(f"{item_id} has this hypothesis already. Give another.")
        for reader in readers:
            validated(StageSettings, {"model": reader}, "Name a reader such as exchange:NAME.")
        if readers and len(set(readers)) != needed:
            raise UserError(
                f"Items here need {needed} different readers. Give --reader that often."
            )
        known = [c.readers for c in earlier if len(c.readers) == needed]
        default = [f"exchange:correction-reader-{n + 1}" for n in range(needed)]
        correction = Correction(
            item_id=item.id,
            new_id=replace(item, hypothesis=hypothesis).id,
            hypothesis=hypothesis,
            readers=tuple(dict.fromkeys(readers or (known[-1] if known else default))),
        )
        new = _apply(group, [correction])
        after = corrected(pool, [*earlier, correction]).candidates
        if faults := [c.drop_reason for c in after if c.group == new and c.drop_reason]:
            raise UserError(f"The corrected group fails a check: {faults[0]}. Reword it.")
        status = decide(reviews).status
        reviews.add(correction)
    pairs = zip(group.items, new.items, strict=True)
    ids = {old.id: item.id for old, item in pairs if item.hypothesis == hypothesis}
    rejected = tuple(item.id for item in new.items if status.get(item.id) == REJECTED)
    return Fixed(ids, hypothesis, correction.readers, rejected)


def corrected(pool: CandidatePool, corrections: Sequence[Correction]) -> CandidatePool:
    """Each corrected group takes its original's place, with verdicts on unchanged texts alone."""
    sound = [c for c in pool.candidates if not c.drop_reason]
    groups = {c: _apply(c.group, corrections) for c in sound}
    if not (changed := [c for c in sound if groups[c] != c.group]):
        return pool
    recipe, seen = RECIPES[pool.plan.recipe], set[str]()
    # Unchanged groups go first, so that a repeat is the correction's fault.
    faults = {
        c: recipe.drop_reason(groups[c], seen) for c in sorted(sound, key=changed.__contains__)
    }
    new = {}
    for c in changed:
        ids = {item.id for item in groups[c].items}
        verdicts, guesses = (
            [v for v in said if v.item_id in ids] for said in (c.verdicts, c.guesses)
        )
        new[c] = Candidate(groups[c], faults[c], verdicts, guesses, c, c.is_rated)
    return replace(pool, candidates=[new.get(c, c) for c in pool.candidates])


def judge_corrections(
    reviews: Reviews, config: Config | None, broker: Broker
) -> tuple[CandidatePool, Pending | None]:
    """The corrected pool. A build goes on without the groups whose verdicts are still awaited."""
    pool, waiting = corrected(reviews.pool, reviews.corrections), None
    changed = [c for c in pool.candidates if c.original and not c.drop_reason]
    recipe = RECIPES[pool.plan.recipe]
    by_readers: dict[tuple[str, ...], list[Candidate]] = {}
    for c in changed:
        ids = {item.id for item in c.group.items}
        readers = [fix.readers for fix in reviews.corrections if fix.new_id in ids][-1]
        by_readers.setdefault(() if config else readers, []).append(c)
    for readers, candidates in by_readers.items():
        validators = config.validators if config else [StageSettings(model=r) for r in readers]
        guesser = Stage(recipe.guess, config.guesser, broker) if config and config.guesser else None
        try:
            judge_in_turn(candidates, validator_stages(recipe, validators, broker), guesser)
        except Pending as error:
            waiting = error
    for c in changed:
        if cause := c.objection(pool.plan.readers):
            cause = "it awaits its verdicts" if waiting and cause == Status.NO_VERDICT else cause
            logger.warning("The corrected group %s does not pass: %s.", c.group.id, cause)
        elif c.original and c.group.labels != c.original.group.labels:
            logger.warning("The corrected group %s is now rated %s.", c.group.id, *c.group.labels)
    return pool, waiting


def _find(item_id: str, pool: CandidatePool) -> tuple[Group, Item]:
    """Until the next build, a corrected item answers to its old id too."""
    for c in pool.candidates:
        for old, item in zip((c.original or c).group.items, c.group.items, strict=True):
            if item_id in (old.id, item.id) and not c.drop_reason:
                return c.group, item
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
