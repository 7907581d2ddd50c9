import json
from pathlib import Path

import pytest

from belcb.base.errors import Pending, UserError
from belcb.base.files import json_lines
from belcb.providers.requests import Request
from support.asking import ask, texts

READER = "exchange:a/reader"
REQUESTS = [Request("першы"), Request("другі"), Request("трэці", lane=2)]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "exchange" / "test-a-reader"


def waiting(broker):
    with pytest.raises(Pending) as pending:
        ask(broker(), READER, REQUESTS)
    return pending.value


@pytest.fixture
def ids(broker):
    files = waiting(broker).files
    return [json.loads(line)["id"] for f in files for line in Path(f).read_bytes().splitlines()]


def test_requests_are_written_by_lane(broker, folder, ids):
    pending = waiting(broker)
    assert pending.requests == 3
    assert [Path(file).name for file in pending.files] == ["requests-1.jsonl", "requests-3.jsonl"]
    line = json.loads((folder / "requests-3.jsonl").read_bytes())
    assert line == {"id": ids[2], "prompt": "трэці"}


def test_replies_come_in_parts_and_outlive_their_files(broker, folder, ids):
    part = [{"id": ids[2], "reply": {"метка": 1}}, {"id": ids[0], "reply": None}]
    (folder / "replies-a.jsonl").write_bytes(
        json_lines([*part, {"id": "r0", "reply": ""}]).encode()
    )
    pending = waiting(broker)
    assert pending.requests == 2
    assert "match no request: 1, such as r0" in str(pending)
    assert not (folder / "requests-3.jsonl").exists()

    rest = [{"id": id_, "reply": "так\u2028не"} for id_ in ids[:2]]
    (folder / "replies-a.jsonl").write_bytes(json_lines(rest).encode())
    expected = ["так\u2028не", "так\u2028не", '{"метка": 1}']
    assert texts(ask(broker(max_cost_usd=0), READER, REQUESTS)) == expected
    (folder / "replies-a.jsonl").unlink()
    assert not list(folder.iterdir())
    assert texts(ask(broker(), READER, REQUESTS)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
def test_replies_as_editors_save_them(broker, folder, ids, encoding):
    reply = "Музей працаваў у будынку былой аптэкі."
    lines = json_lines({"ID": f" {id_.upper()}", "Reply": reply, "note": 1} for id_ in ids * 2)
    (folder / "replies.jsonl").write_bytes(lines.replace("\n", "\r\n\r\n").encode(encoding))
    assert texts(ask(broker(), READER, REQUESTS)) == [reply] * 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": "ID", "reply": "cut', "line 2 is not one JSON object"),
        ('{"id": "ID", "answer": "A"}', "line 2 is not one JSON object"),
        ('["ID"]', "line 2 is not one JSON object"),
        ('{"id": "ID", "reply": "A"}\n{"id": "ID", "reply": "B"}', "line 3 give different replies"),
    ],
)
def test_a_bad_line_is_named_and_the_good_ones_are_kept(broker, folder, ids, line, message):
    good = json_lines([{"id": ids[0], "reply": "A"}])
    (folder / "replies.jsonl").write_text(good + line.replace("ID", ids[1]))
    with pytest.raises(UserError, match=message):
        ask(broker(), READER, REQUESTS)
    (folder / "replies.jsonl").unlink()
    assert waiting(broker).requests == 2


@pytest.mark.parametrize("then", [b"", b"\n", b'\n{"id": "r0", "reply": ""}\n'])
def test_a_file_cut_inside_a_letter_keeps_its_whole_lines(broker, folder, ids, then):
    lines = json_lines({"id": id_, "reply": "Нейтральна"} for id_ in ids).encode()
    (folder / "replies.jsonl").write_bytes(lines[:-4] + then)
    with pytest.raises(UserError, match="line 3 is not one JSON object"):
        ask(broker(), READER, REQUESTS)
    (folder / "replies.jsonl").write_bytes(lines.splitlines()[2])
    assert texts(ask(broker(), READER, REQUESTS)) == ["Нейтральна"] * 3


def test_an_empty_reply_gives_way_to_a_later_one(broker, folder, ids):
    for name, reply in (("replies.jsonl", ""), ("replies-2.jsonl", "B")):
        (folder / name).write_text(json_lines({"id": id_, "reply": reply} for id_ in ids))
        assert texts(ask(broker(), READER, REQUESTS)) == [reply] * 3
