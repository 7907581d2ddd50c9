"""Reading the option that a model chose. A reply counts only if it ends in the choice."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from belcb.data.items import Label
from belcb.providers.bodies import without_thinking

# Cyrillic В ("ve") is B's look-alike, or the third of А, Б, В. The rest of the run tells which.
VE_IS_SECOND = frozenset({1})
_VE_IS_THIRD = frozenset({2})
EITHER = VE_IS_SECOND | _VE_IS_THIRD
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
    text: str, labels: Sequence[Label], ve_positions: frozenset[int] = VE_IS_SECOND
) -> int | None:
    """The position of the option chosen, or None.

    `labels` stand behind A, B and C. `ve_positions` are the options that Cyrillic В may mean.
    """
    positions = {0, 1, 2}
    for word in _ending(text):
        positions &= set(_positions(word, labels, ve_positions))
    return positions.pop() if len(positions) == 1 else None


def meaning_of_ve(texts: Iterable[str], *, can_ask: bool = False) -> frozenset[int]:
    """What Cyrillic В stands for, going by the other letters that a run states as answers.

    Beside Latin B it may be a slip into either alphabet, so it is left open if we `can_ask`.
    """
    letters = {word.upper() for text in texts for word in _ending(text)}
    uses_cyrillic = "Б" in letters
    uses_latin = not letters.isdisjoint("CС")  # Latin C, or its Cyrillic look-alike.
    if uses_cyrillic == uses_latin or (can_ask and "B" in letters):
        return EITHER
    return _VE_IS_THIRD if uses_cyrillic else VE_IS_SECOND


def _ending(reply: str) -> list[str]:
    """The letter or label, or both, that a reply ends in: on a line of its own, or labelled."""
    text = _plain(reply)
    mention = _MENTION.search(text)
    if mention and _NEXT_ITEM.search(text, mention.end()):
        return []
    # A reply that opens with one answer and ends in another may be listing those it rejects.
    opening = _choice_words(_OPENING.match(text))
    lines = text.split("\n")
    last_line = lines[-1]
    previous_line = lines[-2] if len(lines) > 1 else ""
    ends_a_list = _ALONE.fullmatch(previous_line.rpartition(": ")[2])
    alone = _ALONE.fullmatch(last_line)
    if alone and not ends_a_list:
        return opening + _choice_words(alone)
    labelled = _LABELLED.search(last_line)
    if not labelled:
        return []
    sentence_start = re.split(r"[.!?]", last_line[: labelled.start()])[-1]
    clause_start = re.split(r"[,;]", sentence_start)[-1]
    if _DENIAL.search(clause_start):
        return []
    if _FINAL.fullmatch(sentence_start):
        return _choice_words(labelled)
    return opening + _choice_words(labelled)


def _choice_words(match: re.Match[str] | None) -> list[str]:
    return re.findall(r"\w+", match[1]) if match else []


def _plain(reply: str) -> str:
    """Remove thinking, markup and empty lines, and join a line that ends in a colon to the next."""
    text = unicodedata.normalize("NFKC", without_thinking(reply)[-_LAST_CHARACTERS:])
    text = _WRAPPING.sub("", _BOX.sub(" answer: ", text))
    lines = (" ".join(line.split()) for line in text.splitlines())
    return "\n".join(line for line in lines if re.search(r"\w", line)).replace(":\n", ": ")


def _positions(word: str, labels: Sequence[Label], ve_positions: frozenset[int]) -> Iterable[int]:
    for label, stem in _STEMS.items():
        if re.match(stem, word, re.IGNORECASE):
            return [labels.index(label)]
    return ve_positions if word.upper() == "В" else [_POSITIONS[word.upper()]]
