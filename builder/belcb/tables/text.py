"""From a file's bytes to its text."""

from pathlib import Path

import charset_normalizer

from belcb.errors import UserError

_ENCODINGS = ("utf_8", "utf_16", "cp1251")
_PROBE_BYTES = 1 << 20


def decode(data: bytes, name: str = "The file") -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1251."""
    return data.decode(_encoding(data, name)).removeprefix("\ufeff")


def _encoding(data: bytes, name: object) -> str:
    """The first that fits, not the likeliest: UTF-8 with emoji can look more like Windows-1251."""
    for encoding in _ENCODINGS:
        if charset_normalizer.from_bytes(data, cp_isolation=[encoding], threshold=float("inf")):
            return "utf_8_sig" if encoding == "utf_8" else encoding
    raise UserError(f"{name} is not text in UTF-8, UTF-16 or Windows-1251. Save it as UTF-8.")


def file_encoding(path: Path) -> str:
    with path.open("rb") as stream:
        head = stream.read(_PROBE_BYTES)
    if len(head) == _PROBE_BYTES:  # end at a space, not inside a character
        end = head.rfind(b" ")
        head = head[: end + end % 2]
    return _encoding(head, path)
