"""From selected groups to rows in OZ Eval's style."""

from collections.abc import Mapping, Sequence

from belcb.dataset import CANARY, Row
from belcb.items import BELARUSIAN, LABELS, LETTERS, Group, Label, digest
from belcb.templates import fill, template


def to_rows(
    groups: Sequence[Group],
    *,
    question: str = "question",
    validator: str = "",
    review: Mapping[str, str] | None = None,
) -> list[Row]:
    """`question` names a prompt, and `review` gives the status of reviewed items by id."""
    orders = _deal_orders(groups)
    rows: list[Row] = []
    for group in groups:
        order = orders[group.id]
        # By id, so that the place in the group says nothing of the label.
        for item in sorted(group.items, key=lambda item: item.id):
            texts = {"premise": item.premise, "hypothesis": item.hypothesis}
            rows.append(
                Row(
                    index=len(rows),
                    questions=fill(template(question), texts),
                    options=[BELARUSIAN[label] for label in order],
                    answer=LETTERS[order.index(item.label)],
                    answer_index=order.index(item.label),
                    id=item.id,
                    premise=item.premise,
                    hypothesis=item.hypothesis,
                    label=item.label.value,
                    group_id=group.id,
                    article_id=group.origin.article_id,
                    source=group.origin.source,
                    url=group.origin.url,
                    licence=group.origin.licence,
                    review=(review or {}).get(item.id, "none"),
                    kind=item.features.get("kind", ""),
                    predicate=item.features.get("predicate", ""),
                    predicate_class=item.features.get("predicate_class", ""),
                    operator=item.features.get("operator", ""),
                    person=item.features.get("person", ""),
                    revision=group.origin.revision,
                    writer=group.writer,
                    validator=validator,
                    canary=CANARY,
                )
            )
    return rows


def _deal_orders(groups: Sequence[Group]) -> dict[str, tuple[Label, ...]]:
    """Deal the six orders round each label and source in turn, so that all get them evenly.

    They come as two runs of three rotations, which put the group's first label at A, B and C.
    """
    dealt = sorted(groups, key=lambda g: (g.labels, g.origin.source, digest("order", g.id)))
    orders = {}
    for turn, group in enumerate(dealt):
        way = LABELS[::-1] if turn // 3 % 2 else LABELS
        start = (way.index(group.labels[0]) - turn) % 3
        orders[group.id] = (*way[start:], *way[:start])
    return orders
