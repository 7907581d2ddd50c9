"""The `exchange` provider: requests go to files, and any model or person writes the replies."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from belcb.base.errors import Pending, UserError
from belcb.base.files import decode, json_lines, parse, read_lines, write_text
from belcb.base.journal import Journal
from belcb.base.wording import counted
from belcb.providers.requests import REPLIES, Request
from belcb.providers.settings import ModelSettings

_ISSUED = "exchange-id"
_SHAPE = '{"id": "...", "reply": ...}'
# A letter, or part of one, at the end of a line that a killed program left unfinished.
_CUT_LETTER = re.compile(rb'[\xc2-\xf4][\x80-\xbf]{0,2}(?=\s*(?:\Z|\{\s*"id))')


def exchange(
    root: Path, stage: str, journal: Journal, settings: ModelSettings, asked: Mapping[str, Request]
) -> None:
    """Journal the replies found in files. If some are missing, write them out and wait."""
    folder = root / re.sub(r"[^\w.-]+", "-", f"{stage}-{settings.name}").strip("-.")
    keys = {f"r{key[:13]}": key for key in asked}
    replies, other_ids, problems = _read_replies(folder, set(keys))
    defaults = {"model": settings.name, "asked": settings.model, "cost_usd": 0.0}
    journal.put(REPLIES, {keys[id_]: defaults | reply for id_, reply in replies.items()})
    waiting = {id_: asked[key] for id_, key in keys.items() if id_ not in replies}
    is_scoring = any(request.logprobs for request in asked.values())
    files = _write_requests(folder, waiting, {*keys, *other_ids}, is_scoring)
    journal.put(_ISSUED, dict.fromkeys(keys, True))
    if not waiting:
        return
    if problems:
        more = f" ({len(problems) - 1} more lines have faults)" if len(problems) > 1 else ""
        raise UserError(f"{problems[0]}{more}. Fix it and run again; the other replies are kept.")
    message = (
        f"Waiting on {counted(len(waiting), 'request')} to {settings.name} in {folder}. "
        f"Answer each line of {', '.join(file.name for file in files)} with a line {_SHAPE} in "
        "replies.jsonl there, then run the same command again."
    )
    if unknown := sorted(other_ids - set(journal.get(_ISSUED, other_ids))):
        message += f" Ids that match no request: {len(unknown)}, such as {unknown[0]}."
    raise Pending(message, requests=len(waiting), files=tuple(str(file) for file in files))


def _write_requests(
    folder: Path, waiting: Mapping[str, Request], known: set[str], is_scoring: bool
) -> list[Path]:
    """Rewrite the request files to hold what is still open, and return those that remain.

    In scoring, lines whose ids are not `known` stay too: they are other datasets' requests.
    """
    lanes: dict[Path, list[dict[str, str]]] = defaultdict(list)
    for path in folder.glob("requests-*.jsonl"):
        if re.fullmatch(r"requests-\d+", path.stem):
            old_lines = read_lines(path, dict[str, str]) if is_scoring else []
            lanes[path] = [line for line in old_lines if line["id"] not in known]
    for id_, request in waiting.items():
        path = folder / f"requests-{request.lane + 1}.jsonl"
        lanes[path].append({"id": id_, "prompt": "\n\n".join((*request.earlier, request.prompt))})
    for path, lines in lanes.items():
        if lines:
            write_text(path, json_lines(lines))
        else:
            path.unlink(missing_ok=True)
    return sorted(path for path, lines in lanes.items() if lines)


def _read_replies(
    folder: Path, wanted: set[str]
) -> tuple[dict[str, dict[str, str]], set[str], list[str]]:
    """The replies to `wanted`, the other ids seen, and what is wrong with the remaining lines."""
    places: dict[str, dict[str, str]] = defaultdict(dict)  # By id, where each text first stands.
    versions = {}
    other_ids = set()
    problems = []
    for place, line in _lines(folder):
        try:
            id_, text, version = _parse(line)
        except UserError:
            problems.append(f"{place} is not one JSON object of the form {_SHAPE}")
            continue
        if id_ not in wanted:
            other_ids.add(id_)
        elif text is not None:
            places[id_].setdefault(text, place)
            versions[id_] = version
    replies = {}
    for id_, place_of in places.items():
        texts = [text for text in place_of if text.strip()]
        if len(texts) > 1:
            problems.append(f"{' and '.join(place_of.values())} give different replies to {id_}")
            continue
        replies[id_] = {"text": texts[0] if texts else ""}
        if versions[id_]:
            replies[id_]["model"] = versions[id_]
    return replies, other_ids, problems


def _lines(folder: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(folder.glob("replies*.jsonl")):
        text = decode(_CUT_LETTER.sub(b"", path.read_bytes()), str(path))
        # Not splitlines(): a JSON string may hold U+2028 as it is.
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            if line.strip():
                yield f"{path} line {number}", line


def _parse(line: str) -> tuple[str, str | None, str]:
    """The id, the reply and the optional `model_version`.

    A null reply is one not given yet. Any other value that is no string stands as its JSON.
    """
    record = parse(line.strip().lstrip("\ufeff"), "It")
    if isinstance(record, dict):
        record = {name.strip().lower(): value for name, value in record.items()}
    if not isinstance(record, dict) or not {"id", "reply"} <= record.keys():
        raise UserError("It lacks an id or a reply.")
    reply = record["reply"]
    if reply is not None and not isinstance(reply, str):
        reply = json.dumps(reply, ensure_ascii=False)
    return _clean(record["id"]).lower(), reply, _clean(record.get("model_version") or "")


def _clean(value: object) -> str:
    """Return the value as stripped text, with any half of a surrogate pair replaced."""
    return str(value).encode(errors="replace").decode().strip()
