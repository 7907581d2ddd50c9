"""Reading the option that a model chose from what it wrote. In doubt there is no answer."""

import re
from collections.abc import Iterable, Sequence

from belcb.items import Label

# Cyrillic А, В and С look like the letters shown, and Б is how Belarusian names B.
_POSITIONS = {"A": 0, "А": 0, "B": 1, "В": 1, "Б": 1, "C": 2, "С": 2}
_WORDS = {
    Label.ENTAILMENT: "энтэймент|энтэйлмент|entailment",
    Label.CONTRADICTION: "супярэчнасць|contradiction",
    Label.NEUTRAL: "нейтральна(?:я|е|сць)?|нейтральны|neutral",
}
_WORD = rf"(?i:{'|'.join(_WORDS.values())})\b"
_CAPITAL = f"[{''.join(_POSITIONS)}]"
_LETTER = rf"(?i:{_CAPITAL})\b"
# A letter, a label's word, or both. "A model" and "А вось" are no choice, nor is "A, B or C".
_CHOICE = (
    rf"(?:(?i:варыянт|літара|option|letter) )?"
    rf"(?>({_LETTER}[ .:()–—-]+{_WORD}|{_WORD}[ .:()–—-]+{_CAPITAL}(?=[.)]|$)|{_LETTER}|{_WORD}))"
    rf"(?= ?(?:[.,:;!()–—]|- |$))(?!\)?, ?(?:{_CAPITAL}\b|{_WORD}))"
)
_ANNOUNCED = re.compile(
    r"(?i:(?<!няправільны )(?<!wrong )(?<!incorrect )\b(?:адказ|ответ|answer|label|метка)"
    rf"(?: is)?)[\s:=(–—-]+{_CHOICE}",
    re.MULTILINE,
)
_WHOLE_LINE = re.compile(rf"^\(?{_CHOICE}[ .!)]*$", re.MULTILINE)
_OPENING = re.compile(rf"^\(?{_CHOICE}", re.MULTILINE)
# A, А and В are words too, unless they end a phrase or lead to another letter, as in "A and B".
_AFTER_LETTER = rf"(?=[.,)]|$|\W+(?:\w+\W+)?{_CAPITAL}\b)"
_MENTION = re.compile(rf"\b(?:{_WORD}|{_CAPITAL}{_AFTER_LETTER}|[BC]\b)", re.MULTILINE)
_DOUBT = re.compile(r"(?i)\b(?:не|ні|няма|нельга|або|ці|not|no|neither|cannot|or)\b|n['’]t\b|\?")
_DECORATION = re.compile(r"[*_`#\"«»„“”\[\]{}$]|\\boxed|</?answer>|(?<!\w)'|'(?!\w)")
_SHORT = 80


def written_choice(text: str, labels: Sequence[Label], *, cut_off: bool = False) -> int | None:
    """The position of the option chosen. `labels` stand behind A, B and C.

    In order of trust: the last announced answer, a line that is only an answer, a line that
    opens with one, and the one option that a short, plain statement names.
    """
    text = text.rpartition("</think>")[2]
    if "<think>" in text:
        return None
    if cut_off:
        # The last word may be the start of another, and what follows it is unknown.
        text = f"{text}…"
    text = "\n".join(" ".join(line.split()) for line in _DECORATION.sub("", text).splitlines())
    if announced := _ANNOUNCED.findall(text):
        return _agreed(announced[-1:], labels)
    if lines := _WHOLE_LINE.findall(text) or _OPENING.findall(text):
        return _agreed(lines, labels)
    if cut_off or len(text) > _SHORT or _DOUBT.search(text):
        return None
    return _agreed(_MENTION.findall(text), labels)


def _agreed(choices: Iterable[str], labels: Sequence[Label]) -> int | None:
    positions = {_position(w, labels) for choice in choices for w in re.findall(r"\w+", choice)}
    return positions.pop() if len(positions) == 1 else None


def _position(word: str, labels: Sequence[Label]) -> int | None:
    for label, pattern in _WORDS.items():
        if re.fullmatch(pattern, word, re.IGNORECASE):
            return labels.index(label)
    return _POSITIONS.get(word.upper())
