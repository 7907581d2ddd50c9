"""CommitmentBank proper: discourses that are found in real text, and rated on a scale."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Annotated

from belcb.base.belarusian.sentences import sentence_spans, split_sentences
from belcb.base.belarusian.spelling import stable_spelling
from belcb.base.templates import load_template
from belcb.data.dataset import Row, tag_of
from belcb.data.items import Group, Item, Label
from belcb.data.tags import KNOWN_TAGS, Tag
from belcb.recipes.answers import AnswerSchema, Certainty, Guess, Note, Word, YesOrNo, one_of
from belcb.recipes.checks import check_statement, spaced, stems
from belcb.recipes.commitment import (
    EMBEDDING_TAGS,
    OPERATORS,
    PERSONS,
    PREDICATE_LOOKUP,
    PREDICATE_STEMS,
)
from belcb.recipes.frames import COMPLEMENTISER, COMPLEMENTISERS, NONE
from belcb.recipes.recipe import (
    PAIR,
    VALIDATE_COMMITMENT,
    WITHOUT_LAST_SENTENCE,
    Probe,
    Recipe,
    Step,
    Targets,
    Unit,
)

CONTEXT_SENTENCES = 2
MAX_CHARACTERS = 600

# What real prose adds to the invented editions' verbs: older forms, adjectives and set phrases.
_MORE_STEMS = {
    "factive": {
        "ведаць": "веда|ведам|вядом|зна[еюцўл]",
        "здагадвацца": "з?дагад",
        "даведацца": "давед|дазна",
        "заўважыць": "заўваж|прыкме[цт]|прыкмяч|агледзе|спасцярог",
        "бачыць": "[уў]?бач|відаць|відно",
        "пазнаць": "пазна",
        "радавацца": "(па|[уў]з)?рад(а|ы|ав|у[ею])|(за)?(да|з)вол",
        "дзівіцца": "з?дзі[вў]",
        "шкадаваць": "(па)?шкад|шкода|жале",
        "вінаваты": "вінава|вінен|вінна",
        "крыўдзіцца": "(па)?крыўд|(за|[уў]з)?злу|злава|гнева",
        "хаваць": "с?хава|[уў]таі|скры",
        "каяцца": "(па|рас)?ка(я[ўлц]|юс|еш?ся|ец[це])",
        "падабацца": "с?падаба",
    },
    "non-factive": {
        "гаварыць": "гавар|гавор",
        "расказаць": "раска[зж]",
        "паказаць": "пака[зж]|выгляд|знаку",
        "пытацца": "(за|с)?пыта",
        "ручацца": "(па|за)?руч[аыу]",
        "пераканацца": "п[ер]*[ае]кан|пракан|[уў]пэўні|запэўні",
        "даказаць": "дака[зж]|давес|даводз",
        "згадзіцца": "(з|па)гадз|згод",
        "адмаўляць": "адмаўл|запярэч|адмо[вў]",
        "значыць": "а?знач[ыа]",
        "спадзявацца": "спадз[яе]|надзе",
        "сумнявацца": "сум[нл][яе]",
        "прадчуваць": "прадчу|прадбач",
        "марыць": "мар[ыау]|сні[ўлц]",
        "вырашыць": "(вы|па)?раш[ыа]|заключ",
        "хлусіць": "с?хлу[сш]|з?ман[іюя]",
        "праўда": "праўд",
    },
    "neg-raising": {
        "верыць": "(па|да)?вер",
        "думаць": "(па)?дум[ак]",
        "упэўнены": "[уў]пэўнен|пэў[ен]|пэвен|[уў]веран",
        "гадаць": "(ад|з|[уў])?гада",
        "чакаць": "а?чака",
        "магчыма": "магчым|(можа|магло) (быць|стацца|здарыцца)|быць (таго )?не можа",
    },
}
_TABLE = {name: PREDICATE_STEMS[name] | more for name, more in _MORE_STEMS.items()}
CLASS_OF = {verb: name for name, verbs in _TABLE.items() for verb in verbs}
_STEMS = {verb: stem for verbs in _TABLE.values() for verb, stem in verbs.items()}

_VALUES: dict[str, Collection[str]] = {
    "predicate": CLASS_OF,
    "operator": OPERATORS,
    "complementiser": (*COMPLEMENTISERS, NONE),
    "person": (*PERSONS, NONE),
}

_PREDICATE = re.compile(rf"\b(?P<negated>н[ея])?(?:{'|'.join(_STEMS.values())})[\w’]*")
_LINK = "|".join((*COMPLEMENTISERS, "нібы", "бытта", "будта", "як бы"))
_CLAUSE = re.compile(rf"[^.!?;]{{0,45}}?(?<!таму)(?<! так)[,:—] (?:{_LINK})\b| ці\b")
# After these words a clause needs no complementiser: Думаеш, я не бачу?
_BARE_CLAUSE = re.compile(r"(?:па)?дума(?:еш|еце|ў|ла|лі|й|йце)(?: [\w’]+)?(?:,| —) (?!як\b)")
# No discourse crosses an empty line, or a heading: a short line that stands apart and has no stop.
_GAP = re.compile(r"(?m)^(?:[^\n]{0,39}[\w’])?\n(?![а-яёіў])")
_OPERATOR = re.compile(
    r"\b(?:не|ні|няма|нельга|немагчыма|цяжка|трудна|наўрад"
    r"|ці|хіба|няўжо|хто|адкуль|чаму"
    r"|мо|можа\w*|можна|магчыма|мог|маг[лу]\w*|могуць|мабыць|мусі\w*|відаць|н?а?пэўн[ае]"
    r"|трэба|павін\w+|хацелася|хочацца|бы?|калі|каб)\b(?:\W+[\w’]+){0,5}\W*$"
)


def embeds_a_clause(sentence: str) -> bool:
    """Whether a predicate seems to have a clause after it and an operator over it."""
    text = re.sub(" [-–] ", " — ", " ".join(sentence.lower().split()))
    for verb in _PREDICATE.finditer(text):
        before, after = text[: verb.start()], text[verb.end() :]
        has_clause = _CLAUSE.match(after) or _BARE_CLAUSE.match(text, verb.start())
        if has_clause and (verb["negated"] or "?" in after or _OPERATOR.search(before)):
            return True
    return False


def find_discourses(text: str) -> Iterator[tuple[int, int]]:
    """Yield each candidate's offsets: a sentence that embeds a clause, and one or two before it."""
    for first, last in _between_gaps(text):
        spans = [(first + start, first + end) for start, end in sentence_spans(text[first:last])]
        for index, (start, end) in enumerate(spans):
            if not embeds_a_clause(text[start:end]):
                continue
            # Take the longest context that fits and does not begin in mid-sentence.
            for opening, _ in spans[max(index - CONTEXT_SENTENCES, 0) : index]:
                if not text[opening].islower() and end - opening <= MAX_CHARACTERS:
                    yield opening, end
                    break


def _between_gaps(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for gap in _GAP.finditer(text):
        yield start, gap.start()
        start = gap.end()
    yield start, len(text)


class Discourse(AnswerSchema):
    """The writer's answer on a candidate. The other fields count only if `discourse` is true."""

    discourse: YesOrNo
    hypothesis: Note = ""
    predicate: Annotated[Word, one_of(*CLASS_OF, "")] = ""
    operator: Annotated[Word, one_of(*OPERATORS, "")] = ""
    complementiser: Annotated[Word, one_of(*COMPLEMENTISERS, NONE, "")] = ""
    person: Annotated[Word, one_of(*PERSONS, NONE, "")] = ""


def _items(unit: Unit, answer: Discourse) -> list[Item]:
    """The writer gives no label. The one here stands only until the item is rated."""
    if not answer.discourse:
        return []
    tags = answer.model_dump(exclude={"discourse", "hypothesis"})
    if answer.predicate not in CLASS_OF:  # It may be another form of a listed one.
        listed = (verb for verb, stem in _STEMS.items() if re.match(stem, answer.predicate))
        tags["predicate"] = next(listed, answer.predicate)
    tags["predicate_class"] = CLASS_OF.get(tags["predicate"], "")
    return [Item(unit["paragraph"], stable_spelling(answer.hypothesis), Label.NEUTRAL, tags)]


def _check_item(item: Item) -> str | None:
    *context, last = split_sentences(item.premise)
    tags = item.features
    if not context:
        return "no sentence before the last"
    if any(tags.get(name) not in values for name, values in _VALUES.items()):
        return "unknown predicate, operator, complementiser or person"
    if not re.search(rf"\b(н[ея])?({_STEMS[tags['predicate']]})", last.lower()):
        return "predicate not in the last sentence"
    has_one_form = tags["complementiser"] in ("што", "ці", "каб")
    if has_one_form and spaced(tags["complementiser"]) not in spaced(last):
        return "complementiser not in the last sentence"
    clause = stems(item.hypothesis)
    if clause and clause.isdisjoint(stems(item.premise)):
        return "clause not in the premise"
    return check_statement(item)


def _check_group(group: Group, seen: set[str]) -> str | None:
    """Two premises overlap if one holds the other's last sentence."""
    article = group.origin.article_id
    sentences = split_sentences(group.items[0].premise)
    ends = {f"{article} ends with {sentence}" for sentence in sentences}
    if ends & seen or f"{article} holds {sentences[-1]}" in seen:
        return "premise overlaps another"
    seen.add(f"{article} ends with {sentences[-1]}")
    seen.update(f"{article} holds {sentence}" for sentence in sentences)
    return None


def _tags(*names: str) -> Callable[[Row], str]:
    return lambda row: " ".join(tag_of(row, name) for name in names)


RECIPE = Recipe(
    generate=Step(
        name="generate",
        prompt="natural-generate",
        fields=("paragraph",),
        answer=Discourse,
        tokens=200,
    ),
    validate=Step(
        name="validate", prompt="natural-validate", fields=PAIR, answer=Certainty, tokens=150
    ),
    items=_items,
    check_item=_check_item,
    size=1,
    find=find_discourses,
    raters=3,
    usable=0.15,
    guess=Step(
        name="guess", prompt="natural-guess", fields=("hypothesis",), answer=Guess, tokens=200
    ),
    read=VALIDATE_COMMITMENT.with_note("found", load_template("note-found")),
    question=load_template("question-commitment"),
    check_group=_check_group,
    tags=(
        *EMBEDDING_TAGS,
        COMPLEMENTISER,
        Tag(name="author", title="Author", description="Who wrote the premise."),
        Tag(name="work", title="Work", description="Where it stands.", sliced=False),
        KNOWN_TAGS["ratings"],
        KNOWN_TAGS["rating"],
    ),
    review_question=load_template("review-question-natural"),
    review_task=load_template("review-natural"),
    card="Code found each discourse, and the writer confirmed it and wrote its clause out as the "
    "hypothesis. Each rating says from -3 to +3 how certain the speaker is of it, and comes from "
    "a separate request to a validator. A mean of +2 or more is an entailment, one of -2 or less "
    "a contradiction, and one within 1 of zero neutral.",
    targets=Targets(overlap=0.50, agreement=0.88),
    probes=(
        replace(PREDICATE_LOOKUP, target=0.70),
        Probe(
            key="construction_lookup",
            title="Lookup by complementiser, predicate and operator",
            sees=_tags("complementiser", "predicate", "operator"),
            target=0.75,
            lookup=True,
            coarser=(_tags("complementiser", "predicate"), _tags("complementiser")),
        ),
    ),
    ablation=replace(WITHOUT_LAST_SENTENCE, by_construction=False, target=0.55),
)
