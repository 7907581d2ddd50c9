"""Reading the option that a model chose. A reply counts only if it ends in the choice."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from belcb.data.items import Label
from belcb.providers.bodies import without_thinking

# Cyrillic В is B's look-alike, or the third of А, Б, В. The rest of the run tells which.
EITHER = frozenset({1, 2})
_POSITIONS = {"A": 0, "А": 0, "B": 1, "Б": 1, "C": 2, "С": 2}
_STEMS = {
    Label.ENTAILMENT: "энтэй|entail|entej",
    Label.CONTRADICTION: "супярэч|contradict|противореч|supiareč",
    Label.NEUTRAL: "нейтральн|neutral|ni?ejtraln",
}
_WORD = rf"(?i:{'|'.join(_STEMS.values())})\w*"
_LETTER = r"(?i:[ABCАБВС])\b"
_OPTION = r"(?i:варыянт|вариант|літара|option|letter)"
_CHOICE = (
    rf"(?:{_OPTION} )?\(?"
    rf"({_LETTER}[ .:()–—-]+{_WORD}|{_WORD}[ .:()–—-]+{_LETTER}|{_LETTER}|{_WORD})"
)
_DECORATION = r"[^\w?~❌✗✘]*"  # Punctuation or an emoji, unless it doubts or strikes out.
_ANSWER_LABEL = (
    r"(?i:\b(?:адказ(?:ам будзе)?|ответ|adkaz|answer|label|метка|выснова|вывод|conclusion|выбар"
    rf"|choice|выбіраю|i choose|{_OPTION}(?=:| [–—-]| is))(?: is)?)[ :=–—-]+"
)
_ALONE = re.compile(rf"{_DECORATION}{_CHOICE}{_DECORATION}")
_LABELLED = re.compile(rf"{_ANSWER_LABEL}{_DECORATION}{_CHOICE}{_DECORATION}$")
_OPENING = re.compile(rf"\W*(?:\w+ )?{_ANSWER_LABEL}\W*{_CHOICE}(?:[.,;]| \(|\W*$)", re.MULTILINE)
_FINAL = re.compile(r"(?i)\W*(?:final|канчатковы|окончательный)?\W*")
_DENIAL = re.compile(r"(?i)\b(?:не|not|\w+n['’]t)\b|няправільн|неправильн|памылков|wrong|incorrect")
# A base model may answer, and then invent another item and answer that one.
_MENTION = re.compile(rf"\b(?:{_WORD}|[ABCАБВС]\b)")
_NEXT_ITEM = re.compile(r"(?i)\n(?:тэкст|text)(?: \d+)?:")
_BOX = re.compile(r"\\boxed|<\|begin_of_box\|>|<(?:final_)?answer>")
_WRAPPING = re.compile(
    r"(?i:<\|\w*(?:box|solution|response|end|eot_id|endoftext|return)\|>|</s>|<end_of_turn>"
    r"|</?(?:(?:final_)?answer|response|output|result|solution|b|strong)>)"
    r"|\\[a-z]+|\\[()\[\]]|[*_`#\"«»„“”\[\]{}$]|(?<!\w)'|'(?!\w)|^ *[>•-] ",
    re.MULTILINE,
)
_LAST_CHARACTERS = 20_000


def written_choice(
    text: str, labels: Sequence[Label], ve: frozenset[int] = frozenset({1})
) -> int | None:
    """The position of the option chosen. `labels` stand behind A, B and C, and `ve` behind В."""
    positions = {0, 1, 2}
    for word in _ending(text):
        positions &= set(_positions(word, labels, ve))
    return positions.pop() if len(positions) == 1 else None


def meaning_of_ve(texts: Iterable[str], *, can_ask: bool = False) -> frozenset[int]:
    """What Cyrillic В stands for, going by the other letters that a run states as answers.

    Beside Latin B it may be a slip into either alphabet, so it is left open if we `can_ask`.
    """
    letters = {word.upper() for text in texts for word in _ending(text)}
    cyrillic, latin = "Б" in letters, not letters.isdisjoint("CС")
    if cyrillic == latin or (can_ask and "B" in letters):
        return EITHER
    return frozenset({2 if cyrillic else 1})


def _ending(reply: str) -> list[str]:
    """The letter or label, or both, that a reply ends in: on a line of its own, or labelled."""
    text = _plain(reply)
    if (mention := _MENTION.search(text)) and _NEXT_ITEM.search(text, mention.end()):
        return []
    # A reply that opens with one answer and ends in another may be listing those it rejects.
    opening = re.findall(r"\w+", first[1]) if (first := _OPENING.match(text)) else []
    *_, before, last = ["", *text.split("\n")]
    ends_a_list = _ALONE.fullmatch(before.rpartition(": ")[2])
    if (alone := _ALONE.fullmatch(last)) and not ends_a_list:
        return opening + re.findall(r"\w+", alone[1])
    if labelled := _LABELLED.search(last):
        lead = re.split(r"[.!?]", last[: labelled.start()])[-1]
        if not _DENIAL.search(re.split(r"[,;]", lead)[-1]):
            return ([] if _FINAL.fullmatch(lead) else opening) + re.findall(r"\w+", labelled[1])
    return []


def _plain(reply: str) -> str:
    """Without thinking, markup and empty lines. A label's answer is brought onto its line."""
    text = unicodedata.normalize("NFKC", without_thinking(reply)[-_LAST_CHARACTERS:])
    text = _WRAPPING.sub("", _BOX.sub(" answer: ", text))
    lines = (" ".join(line.split()) for line in text.splitlines())
    return "\n".join(line for line in lines if re.search(r"\w", line)).replace(":\n", ": ")


def _positions(word: str, labels: Sequence[Label], ve: frozenset[int]) -> Iterable[int]:
    for label, stem in _STEMS.items():
        if re.match(stem, word, re.IGNORECASE):
            return [labels.index(label)]
    return ve if word.upper() == "В" else [_POSITIONS[word.upper()]]
