"""From bytes to text, and the limits on what is read."""

import random

import pytest
from pydantic import BaseModel

from belcb.base.errors import UserError
from belcb.base.files import decode, parse, read_json, read_lines
from belcb.building.config import load_config
from belcb.data.folder import config_names
from belcb.evaluation.results.record import read_result

WORDS = "Сіні ён Рім сям’я «Мінск» — № 5 ЎСЁ Ісціна the Мінск, ёсць…".split()  # noqa: SIM905
DEEP = 100_000


class Note(BaseModel):
    text: str = ""


def test_no_text_is_misread_and_no_stray_byte_garbles_one():
    rng = random.Random(0)
    for _ in range(300):
        lines = [" ".join(rng.choices(WORDS, k=rng.randrange(1, 6))) for _ in range(3)]
        text = "\n".join(lines)
        assert decode(text.encode("cp1251")) == text
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            assert decode(f"{text} 👨\u200d🎨".encode(encoding)) == f"{text} 👨\u200d🎨"
        stray = bytes([rng.choice([0x85, 0xA0, 0xAB, 0xB3, 0xE9])])
        with pytest.raises(UserError, match="line 4 has the byte"):
            decode(f"{text}\n".encode() + stray + " так".encode())


@pytest.mark.parametrize(
    "data", ["it’s".encode() + b"\xa0", "café".encode() + b"\xa0", "так".encode("utf-16")[:-1]]
)
def test_damaged_unicode_is_not_taken_for_windows_1251(data):
    with pytest.raises(UserError, match="line 1"):
        decode(data)


def test_what_a_program_wrote_must_be_utf_8(tmp_path):
    (path := tmp_path / "a.json").write_bytes('\n{"text": "так"}'.encode("cp1251"))
    with pytest.raises(UserError, match="not in UTF-8.*line 2"):  # noqa: RUF043
        read_json(path, Note, "")
    with pytest.raises(UserError, match="not in UTF-8"):
        list(read_lines(path, Note))


@pytest.mark.parametrize(
    ("syntax", "text"),
    [
        ("JSON", "[" * DEEP),
        ("JSON", '{"a":' * 201 + "1" + "}" * 201),
        ("TOML", "a = " + "[" * DEEP),
        ("TOML", "a = " + "{a = " * DEEP),
        ("TOML", "a" + ".a" * DEEP + " = 1"),
        ("TOML", "[a" + ' . "a"' * DEEP + "]"),
        ("YAML", "- " * DEEP),
        ("YAML", "a: &a [*a, 'a list that holds itself']" + " " * 500),
    ],
    ids=lambda value: value[:12],
)
def test_nesting_past_the_limit_is_refused(syntax, text):
    with pytest.raises(UserError, match="mine is nested past the limit of 200 levels"):
        parse(text, "mine", syntax)


def test_yaml_aliases_do_not_multiply():
    assert parse("a: &a [1, 2]\nb: *a", "mine", "YAML") == {"a": [1, 2], "b": [1, 2]}
    lines = [f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]" for n in range(30)]
    with pytest.raises(UserError, match="expands"):
        parse("\n".join(["a0: &a0 [1]", *lines]), "mine", "YAML")


def test_results_configs_and_cards_are_held_to_the_limits(tmp_path):
    (result := tmp_path / "a.json").write_text('{"run": ' + "[" * DEEP)
    with pytest.raises(UserError, match="limit of 200 levels"):
        read_result(result)
    (tmp_path / "README.md").write_text(f"---\n{'- ' * DEEP}\n---\n")
    with pytest.raises(UserError, match="limit of 200 levels"):
        config_names(tmp_path)
    with result.open("wb") as stream:
        stream.truncate(200_000_000)
    for read, limit in ((read_result, "100 MB"), (load_config, "1 MB")):
        with pytest.raises(UserError, match=f"over the limit of {limit}"):
            read(result)
