"""The shapes of the answers that our prompts ask for, and how leniently each word is read."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

from belcb.base.belarusian.spelling import stable_spelling
from belcb.data.items import BELARUSIAN, PREMISE_QUALITIES, UNCLEAR, Label, bare, parse_label
from belcb.data.scale import SCALE, parse_rating, signed

_RIGHT, _WRONG = "Правільны", "Няправільны"


def one_of(*words: str) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "enum": list(words)})


def _word(value: object) -> str:
    return bare(str(value))


def _note(value: object) -> str:
    """Replace any half of a surrogate pair, which JSON may hold but no file can store."""
    return str(value or "").encode(errors="replace").decode()


def _text(value: str) -> str:
    text = stable_spelling(_note(value))
    if not text:
        raise ValueError("empty")
    return text


def _label(value: object) -> Label:
    label = parse_label(str(value))
    if not label:
        raise ValueError("not a label")
    return label


def _is_unclear(value: object) -> bool:
    return _word(value) in (bare(UNCLEAR), "unclear")


def _label_or_unclear(value: object) -> Label | None:
    return None if _is_unclear(value) else _label(value)


def _rating_or_unclear(value: object) -> int | None:
    rating = parse_rating(str(value))
    if rating is None and not _is_unclear(value):
        raise ValueError("not a rating")
    return rating


def _choice(words: Mapping[str, bool]) -> BeforeValidator:
    return BeforeValidator(lambda value: words.get(_word(value)))


Text = Annotated[str, AfterValidator(_text)]
Word = Annotated[str, BeforeValidator(_word)]
Note = Annotated[str, BeforeValidator(_note)]
YesOrNo = Annotated[
    bool,
    _choice({"true": True, "так": True, "yes": True, "false": False, "не": False, "no": False}),
]
LabelWord = Annotated[Label, BeforeValidator(_label), one_of(*BELARUSIAN.values())]


def _strict(schema: dict[str, Any]) -> None:
    """Require every key and allow no other, as the services' structured output demands."""
    schema.pop("description", None)
    schema.update(required=list(schema["properties"]), additionalProperties=False)
    for field in schema["properties"].values():
        field.pop("default", None)


class AnswerSchema(BaseModel):
    """The shape of a model's answer on one unit of work."""

    model_config = ConfigDict(json_schema_extra=_strict)

    @classmethod
    def reply_schema(cls, *, single: bool) -> dict[str, Any]:
        """The JSON schema of one answer, or of a list of numbered answers.

        A list comes in a wrapper, since the root of a structured reply must be an object.
        """
        schema = cls.model_json_schema()
        if single:
            return schema
        shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
        schema["properties"] = {"index": {"type": "integer"}, **schema["properties"]}
        wrapper = {"type": "object", "properties": {"items": {"type": "array", "items": schema}}}
        for part in (schema, wrapper):
            _strict(part)
        return {**wrapper, **shared}


class Approval(AnswerSchema):
    verdict: Annotated[
        bool, _choice({bare(_RIGHT): True, bare(_WRONG): False}), one_of(_RIGHT, _WRONG)
    ]
    explanation: Note = ""


class BlindVerdict(AnswerSchema):
    reason: Note = ""
    label: Annotated[
        Label | None, BeforeValidator(_label_or_unclear), one_of(*BELARUSIAN.values(), UNCLEAR)
    ]
    natural: YesOrNo


class PassageVerdict(BlindVerdict):
    """A verdict on an item whose premise is found text, which may itself be faulty."""

    premise: Annotated[Word, one_of(*PREMISE_QUALITIES)] = ""


class Certainty(AnswerSchema):
    """How certain the speaker is of the hypothesis. None says that the text does not show."""

    reason: Note = ""
    rating: Annotated[
        int | None, BeforeValidator(_rating_or_unclear), one_of(*map(signed, SCALE), UNCLEAR)
    ]
    natural: YesOrNo


class Rating(AnswerSchema):
    """How sound a premise's own text is."""

    premise: Annotated[Literal["clean", "slightly faulty", "garbled"], BeforeValidator(_word)]


class Guess(AnswerSchema):
    reason: Note = ""
    label: LabelWord
