import json
import subprocess
import sys
from collections import Counter

import pytest
from pydantic import ValidationError

from belcb import migrate
from belcb.base.errors import UserError
from belcb.base.files import json_lines
from belcb.base.journal import Journal
from belcb.building.config import Config
from belcb.building.corpus.sampling import sample_passages
from belcb.building.corpus.settings import FileSource
from belcb.building.corpus.sources import draw
from support.sites import article_text


def source(tmp_path, rows, name="news", **settings):
    path = tmp_path / f"{name}.jsonl"
    path.write_text(json_lines(rows), encoding="utf-8")
    return FileSource(name=name, path=path, **settings)


def articles(count, paragraphs=2):
    return [{"id": number, "text": article_text(number, paragraphs)} for number in range(count)]


def sample(*sources, seed=1):
    return sample_passages(sources, seed, Journal(None))


def ids(found, name="news"):
    return [passage.origin.article_id for passage in found.passages[name]]


def test_the_seed_decides_and_row_order_does_not(tmp_path):
    first = sample(source(tmp_path, articles(60), articles=10))
    assert sample(source(tmp_path, articles(60)[::-1], articles=10)) == first
    assert set(ids(sample(source(tmp_path, articles(60), articles=10), seed=2))) != set(ids(first))
    assert ids(sample(source(tmp_path, articles(60), articles=20)))[:10] == ids(first)[:10]


def test_every_article_is_equally_likely(tmp_path):
    news = source(tmp_path, articles(10, 1), articles=2)
    drawn = Counter(name for seed in range(300) for name in ids(sample(news, seed=seed)))
    assert len(drawn) == 10
    assert all(35 < count < 85 for count in drawn.values())


def test_one_passage_of_each_article_comes_first_and_three_at_most(tmp_path):
    found = sample(source(tmp_path, articles(4, 5)))
    assert ids(found) == ids(found)[:4] * 3
    assert found.counts == {
        "articles read": 4,
        "articles used": 4,
        "passages kept": 12,
        "over the article's share": 8,
    }


def test_unusable_articles_are_replaced_over_several_passes(tmp_path, monkeypatch):
    rows = articles(30) + [{"id": f"stub{n}", "text": "Вёска."} for n in range(300)]
    at_once = sample(source(tmp_path, rows, articles=10))
    monkeypatch.setattr(draw, "_SMALLEST_DRAW", 1)
    assert sample(source(tmp_path, rows, articles=10)) == at_once
    assert at_once.counts["articles used"] == 10
    assert at_once.counts["articles read"] > 50


def test_duplicates_go_within_and_across_sources(tmp_path):
    text = "Уся {} жыла каля возера. Зімой яны пераязджалі ў горад."
    first, second, third = ({"text": text.format(w)} for w in ("сям'я", "сям’я", "сямʼя"))
    found = sample(source(tmp_path, [first, second]), source(tmp_path, [third, *articles(1)], "b"))
    assert [p.text for p in found.passages["news"]] == [text.format("сям’я")]
    assert (ids(found, "b"), found.counts["duplicate"]) == (["b:0"] * 2, 2)


def test_an_article_belongs_to_one_source(tmp_path):
    rows = [{"url": f"https://example.org/{n % 2}", "text": article_text(n)} for n in range(3)]
    found = sample(source(tmp_path, rows[:1]), source(tmp_path, rows[1:], "b"))
    assert set(ids(found, "b")) == {"b:https://example.org/1"}


def test_rows_with_one_id_are_one_article(tmp_path):
    rows = [{"id": 1, "text": article_text(n)} for n in range(3)]
    assert ids(sample(source(tmp_path, rows))) == ["news:1"] * 3


def test_origin_comes_from_the_row_before_the_source(tmp_path):
    rows = [
        {"Key": "19687.0", "Story": article_text(1, 1), "License": "cc0-1.0", "URL": "https://a.b"},
        {"Key": "1.05", "Story": article_text(2, 1)},
    ]
    news = source(tmp_path, rows, licence="cc-by-4.0", text_column="story", id_column="key")
    origins = {
        (p.origin.article_id, p.origin.url, p.origin.licence) for p in sample(news).passages["news"]
    }
    assert origins == {("news:19687", "https://a.b", "cc0-1.0"), ("news:1.05", "", "cc-by-4.0")}


def test_a_folder_of_text_files(tmp_path):
    (tmp_path / "2020").mkdir()
    (tmp_path / "2020" / "a.TXT").write_text(article_text(1, 1), encoding="cp1251")
    (tmp_path / "b.txt").write_text(article_text(2, 1), encoding="utf-16")
    (tmp_path / "._b.txt").write_bytes(b"\x00\x05\x16\x98")
    found = sample(FileSource(name="news", path=tmp_path)).passages["news"]
    assert {p.origin.article_id: p.text for p in found} == {
        "news:2020/a": article_text(1, 1),
        "news:b": article_text(2, 1),
    }


def test_a_source_with_nothing_usable_says_why(tmp_path):
    rows = [{"text": "Деревня стоит на берегу реки. Её основали очень давно."}]
    with pytest.raises(UserError, match=r"news gave no passage \(not Belarusian: 1\)"):
        sample(source(tmp_path, rows))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "files"}, r"path\s+Field required"),
        ({"kind": "wikipedia", "path": "a.csv"}, r"wikipedia.path\s+Extra inputs"),
        ({"kind": "feed", "urls": ["https://example.org/rss"]}, "needs `licence`"),
        ({"kind": "hub", "dataset": "org/name"}, "needs `licence`"),
        ({"kind": "feed", "urls": ["example.org/rss"], "licence": "mit"}, "must start with http"),
        ({"path": "a.csv", "artcles": 3}, "artcles"),
    ],
)
def test_settings_that_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Config(sources=[{"name": "news", **settings}])


def belcb_sample(folder, *arguments):
    command = [sys.executable, "-m", "belcb", "sample", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)


def test_the_command_prints_every_passage_of_a_file_and_the_sample_of_a_config(tmp_path):
    news = source(tmp_path, articles(3, 5), articles=2)
    lines = [json.loads(line) for line in belcb_sample(tmp_path, "news.jsonl").stdout.splitlines()]
    assert [line["text"] for line in lines[:5]] == article_text(0, 5).splitlines()
    assert Counter(line["article_id"] for line in lines) == {f"news:{n}": 5 for n in range(3)}
    config = '[[sources]]\nname = "news"\nkind = "files"\npath = "news.jsonl"\narticles = 2\n'
    (tmp_path / "build.toml").write_text(config)
    printed = json.loads(belcb_sample(tmp_path, "build.toml", "--json").stdout)
    assert [p["text"] for p in printed["passages"]] == [
        p.text for p in sample(news).passages["news"]
    ]
    assert not (tmp_path / "out").exists()


def test_the_command_names_a_missing_file(tmp_path):
    done = belcb_sample(tmp_path, "absent.csv")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: absent.csv does not exist.")


def test_rows_that_share_an_id_keep_their_own_url_and_licence(tmp_path):
    rows = [
        {"id": 1, "text": article_text(n, 1), "url": f"https://example.org/{n}", "licence": licence}
        for n, licence in enumerate(["cc-by-4.0", "cc-by-nc-4.0"])
    ]
    passages = sample(source(tmp_path, rows)).passages["news"]
    credits = {(p.text, p.origin.url, p.origin.licence) for p in passages}
    assert credits == {(row["text"].strip(), row["url"], row["licence"]) for row in rows}


@pytest.mark.parametrize("name", ["wiki_00", "wiki.txt", "wiki.xml"])
def test_wikiextractors_doc_format_is_refused_with_its_remedy(tmp_path, name):
    text = f'<doc id="1" url="https://example.org" title="Мост">\n{article_text(1)}\n</doc>\n'
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=r"WikiExtractor.*--json"):
        sample(FileSource(name="news", path=tmp_path / name))


def test_wikiextractors_json_is_read_as_it_lies(tmp_path):
    (tmp_path / "AA").mkdir()
    (tmp_path / "AA" / "wiki_00").write_text(json_lines(articles(2, 1)), encoding="utf-8")
    assert set(ids(sample(FileSource(name="news", path=tmp_path)))) == {"news:0", "news:1"}


def test_a_workspace_keeps_the_passages_that_its_answers_were_paid_for(tmp_path):
    typed = "Ён жыў y Мінску шмат гадоў. Плошча formula_1 тады расла."
    prose = "Паводле А. Кавалёва, млын збудавалі ўвесну. Ён працуе дагэтуль."
    news = source(tmp_path, [{"text": typed + " Ён быў рады.\nМлыны\n" + prose}])
    earlier, later = Journal(None), Journal(None)
    earlier.put("answer", {"key": '{"hypothesis": "Ён быў рады."}'})
    migrate.journal_of_format_1(earlier)
    for _ in range(2):
        found = [
            sample_passages([news], 1, journal).passages["news"] for journal in (earlier, later)
        ]
        assert [[p.text for p in passages] for passages in found] == [
            [f"{typed} Ён быў рады."],
            [prose],
        ]
        later.put("answer", {"key": "{}"})
