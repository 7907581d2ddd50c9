import csv
import io
import json
import random

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from belcb.base.errors import UserError
from belcb.base.files import MAX_DEPTH, decode, json_lines
from belcb.base.tables import read_table
from belcb.data.table import COLUMNS

ROWS = [
    {"id": "1", "text": 'Мост, стары; яго завуць "Гарбаты".\nЁн стаіць у сям’і млынароў.'},
    {"id": "2", "text": "=Музей адкрыўся ў 1962 годзе."},
]


def cells(path):
    return [row.cells for row in read_table(path, ["text"], ["id"])]


def delimited(rows, separator=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([rows[0], *(row.values() for row in rows)])
    return stream.getvalue()


def saved(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
def test_separators_and_encodings(tmp_path, separator, encoding):
    assert cells(saved(tmp_path, "a.CSV", delimited(ROWS, separator), encoding)) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
@pytest.mark.parametrize("text", ["", "так", "Ўсё", "id;Метка\ni1;Супярэчнасць", "{}[]<>==§§ ўі"])
def test_decode(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_title_empty_rows_and_headings_in_another_case(tmp_path):
    path = saved(tmp_path, "a.csv", "sep=;\nАртыкулы, 2020\n\n ID ;Text;\n;;\n7;Так.;\nID;Text;\n")
    assert [(row.number, row.cells) for row in read_table(path, ["text"], ["id", "url"])] == [
        (6, {"text": "Так.", "id": "7", "url": ""})
    ]


def test_other_headings_for_a_column(tmp_path):
    path = saved(tmp_path, "a.csv", "label,Метка\nа,б\n")
    assert next(read_table(path, {"label": ["метка"]}))["label"] == "б"


def test_a_lone_column_keeps_its_commas(tmp_path):
    assert cells(saved(tmp_path, "a.csv", "text\nТак, не; мо.\n"))[0]["text"] == "Так, не; мо."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1251"])
def test_a_file_longer_than_the_encoding_probe(tmp_path, monkeypatch, encoding):
    for size in range(200, 204):
        monkeypatch.setattr("belcb.base.files._PROBE_BYTES", size)
        assert cells(saved(tmp_path, "a.csv", delimited(ROWS * 9), encoding)) == ROWS * 9


LINES = "\n\n".join(json.dumps(row) for row in ROWS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(ROWS, ensure_ascii=False, indent=1)),
        ("a.json", json.dumps({"meta": {"id": 1}, "articles": ROWS})),
        ("a.json", LINES),
        ("a.jsonl", LINES),
    ],
    ids=["list", "wrapped", "lines-as-json", "lines"],
)
def test_json_shapes(tmp_path, name, text, encoding):
    assert cells(saved(tmp_path, name, text, encoding)) == ROWS


def test_parquet_with_float_ids(tmp_path):
    table = pyarrow.table({"ID": [1.0, 2.0], "x": [[1], [2]], "text": [r["text"] for r in ROWS]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert cells(tmp_path / "a.parquet") == ROWS


def test_every_sheet_with_the_columns_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Як запаўняць"])
    for row in ROWS:
        sheet = book.create_sheet(f"Ліст {row['id']}")
        for line in (["Назва"], [], [None, "id", "text"], [None, int(row["id"]), row["text"]]):
            sheet.append(line)
        sheet["C4"].data_type = "s"
    book.save(tmp_path / "a.xlsx")
    assert cells(tmp_path / "a.xlsx") == ROWS
    assert next(read_table(tmp_path / "a.xlsx", ["text"])).where.endswith("sheet Ліст 1, row 4")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "id;body\n1;x\n", r"no column `text` \(found: id, body\)"),
        ("a.csv", "", "no column `text`"),
        ("a.csv", "id,text\n1,так\n2,так, але не\n", "row 3 has more cells"),
        ("a.csv", 'id,text\n1,"так\n2,не\n', "line 3.*quotes"),
        ("a.csv", "text,Text\nа,б\n", "two columns"),
        ("a.jsonl", '{"text": "а"}\n{"text": \n', "line 2 is not valid JSON"),
        ("a.jsonl", '[\n{"text": "а"}\n]', "one object on a line"),
        ("a.jsonl", '{"body": "а"}\n', "no column `text`"),
        ("a.json", '[{"text": "а"}, 3]', "record 2 is not a JSON object"),
        ("a.json", '{"text": ["а", "б"]}', "holds a list"),
        ("a.json", '[{"text": "а"}', "not valid JSON"),
        ("a.xlsx", "id,text", "not an xlsx"),
        ("a.parquet", "id,text", "not a whole parquet"),
        ("a.xls", "id,text", "Save it as one of"),
    ],
)
def test_a_fault_is_named(tmp_path, name, text, message):
    with pytest.raises(UserError, match=message):
        cells(saved(tmp_path, name, text))


def test_any_text_survives_a_round_trip(tmp_path):
    rng = random.Random(0)
    for _ in range(40):
        texts = ["".join(rng.choices("аўі ,;|\t\n\"'=\\", k=rng.randrange(30))) for _ in range(4)]
        rows = [{"id": str(at), "text": f"Ён{text}ён"} for at, text in enumerate(texts)]
        assert cells(saved(tmp_path, "a.csv", delimited(rows, rng.choice(",;\t")))) == rows


@pytest.mark.parametrize(
    "text", ['{"id": "r1", "reply": "Vera 👨\u200d🎨 ✅"}\n', "Так ✅", "№ 5 ℃"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_taken_for_windows_1251(text, encoding):
    assert decode(text.encode(encoding)) == text


PAIR = ["premise", "hypothesis", "label"]
PHRASES = [
    '"Так',
    'не"',
    '"Так", — сказаў ён',
    '"Так."',
    'фільм "Мост" стары',
    '5"',
    "так, не",
    "так",
]


def pairs(path):
    return [list(row.cells.values()) for row in read_table(path, PAIR)]


def test_an_unquoted_tsv_is_read_a_pair_a_line(tmp_path):
    rng = random.Random(0)
    for _ in range(300):
        rows = [[*rng.choices(PHRASES, k=2), "neutral"] for _ in range(rng.randrange(1, 8))]
        extra = rng.choice(["", "\tnote", "\tnote\tgenre"])
        lines = [
            "\t".join(row) + rng.choice([extra, extra.removesuffix("\tgenre")]) for row in rows
        ]
        text = rng.choice(["\n", "\r\n"]).join(["\t".join(PAIR) + extra, *lines, ""])
        assert pairs(saved(tmp_path, "a.tsv", text)) == rows


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_tsv_from_pandas_or_a_spreadsheet_loses_only_its_wrapping(tmp_path, quoting):
    rng = random.Random(0)
    phrases = [*PHRASES, "так\nне", "так\tне", 'так\n\n"не"\nмо']
    for _ in range(300):
        rows = [[*rng.choices(phrases, k=2), "neutral"] for _ in range(rng.randrange(1, 8))]
        csv.writer(stream := io.StringIO(), delimiter="\t", quoting=quoting).writerows(
            [PAIR, *rows]
        )
        assert pairs(saved(tmp_path, "a.tsv", stream.getvalue())) == rows


def test_excel_quotes_a_comma_in_a_tsv_too(tmp_path):
    path = saved(tmp_path, "a.tsv", 'Пары "XNLI"\npremise\thypothesis\tlabel\n"Так, ён"\tНе\t1\n')
    assert pairs(path) == [["Так, ён", "Не", "1"]]


def test_the_layouts_of_xnli_and_superglue(tmp_path):
    first, second, label = texts = ['"Ён прыйшоў', 'Ён сказаў: "так"', "neutral"]
    xnli = {"language": "be", "gold_label": label, "sentence1_parse": "", "sentence1": first}
    xnli |= {"sentence2": second, "label1": "entailment", "sentence1_tokenized": '" Ён прыйшоў'}
    files = {
        "xnli.tsv": "".join("\t".join(row) + "\n" for row in (xnli, xnli.values(), xnli.values())),
        "xnli.jsonl": json_lines(
            [{"annotator_labels": [label] * 5, "match": {"a": [1]}, **xnli}] * 2
        ),
        "cb.jsonl": json_lines([{**dict(zip(PAIR, texts, strict=True)), "idx": 0}] * 2),
    }
    for name, text in files.items():
        found = read_table(saved(tmp_path, name, text), COLUMNS)
        assert [list(row.cells.values()) for row in found] == [texts] * 2


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl"])
@pytest.mark.parametrize("probe", [100, 1 << 20])
@pytest.mark.parametrize("stray", [b"\xa0", b"\x98", b"\xd0", b"\xff"])
def test_a_stray_byte_in_utf_8_is_named_by_its_line(tmp_path, monkeypatch, suffix, probe, stray):
    monkeypatch.setattr("belcb.base.files._PROBE_BYTES", probe)
    line = '{"text": "Мост стары"}' if "json" in suffix else "Мост стары"
    lines = [("" if "json" in suffix else "text").encode(), *[line.encode()] * 900]
    lines[700] = lines[700].replace(b" ", stray + b" ")
    (path := tmp_path / f"a.{suffix}").write_bytes(b"\n".join(lines))
    with pytest.raises(UserError, match=f"line 701 has the byte 0x{stray.hex()}"):
        cells(path)


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
@pytest.mark.parametrize("depth", [MAX_DEPTH, 100_000])
def test_nesting_past_the_limit_is_refused(tmp_path, suffix, depth):
    def nested(depth):
        text = f'{{"text": "а"}}\n{{"x": {"[" * depth}{"]" * depth}, "text": "б"}}'
        return saved(tmp_path, f"a.{suffix}", text)

    assert len(cells(nested(MAX_DEPTH - 1))) == 2
    with pytest.raises(UserError, match="line 2 is nested past the limit of 200 levels"):
        cells(nested(depth))


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl", "parquet"])
def test_a_row_past_the_limit_is_refused(tmp_path, suffix):
    text, path = "a " * 10_200_000, tmp_path / f"a.{suffix}"
    if suffix == "parquet":
        pyarrow.parquet.write_table(pyarrow.table({"text": [text]}), path)
    else:
        path.write_text(f"text\n{text}" if suffix == "csv" else f'{{"text": "{text}"}}')
    with pytest.raises(UserError, match="over the limit of 20 million characters"):
        cells(path)


def test_the_limit_is_on_a_row_and_not_on_the_file(tmp_path):
    path = saved(tmp_path, "a.json", json.dumps([{"text": "a " * 500_000}] * 21))
    assert len(cells(path)) == 21
