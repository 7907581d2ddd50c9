"""The live sources, against loopback servers."""

import gzip
import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from belcb.base.errors import UserError
from belcb.base.files import json_lines
from belcb.base.journal import Journal
from belcb.building.config import Config
from belcb.building.corpus.sampling import sample_passages
from belcb.building.corpus.sources import web
from support.sites import (
    CONTACT,
    SITEMAP,
    HubDataset,
    NewsSite,
    Response,
    Wikipedia,
    article_text,
    json_response,
)


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(web, "BACKOFF_SECONDS", 0)


@pytest.fixture
def sample():
    journal = Journal(None)
    return lambda table, seed=1, **options: sample_passages(
        Config(sources=[table]).sources, seed, journal, **options
    )


@pytest.fixture
def wiki():
    with Wikipedia() as site:
        yield site


@pytest.fixture
def news():
    with NewsSite(6) as site:
        yield site


def origins(found):
    return list(dict.fromkeys(p.origin for ps in found.passages.values() for p in ps))


def test_wikipedia_gives_url_licence_and_revision(wiki, sample):
    found = origins(sample(wiki.source(articles=30)))
    assert len(found) == 30 < len(wiki.visits)
    for origin in found:
        page = wiki.pages[int(origin.article_id.removeprefix("wikipedia:")) - 1]
        assert (origin.url, origin.revision) == (page["fullurl"], str(page["lastrevid"]))
        assert origin.licence == "cc-by-sa-4.0"
    assert wiki.visits[0].agent.startswith("belcb/")
    assert f" ({CONTACT}) httpx2/" in wiki.visits[0].agent


def test_a_saved_sample_needs_no_request_and_can_grow(wiki, sample):
    assert sample(wiki.source(articles=5), fetch=False).unfetched == {"wikipedia": 5}
    assert not wiki.visits
    first = sample(wiki.source(articles=5))
    wiki.visits.clear()
    assert sample(wiki.source(articles=5, contact="")) == first
    assert sample(wiki.source(articles=8), fetch=False).unfetched == {"wikipedia": 3}
    assert not wiki.visits
    assert origins(sample(wiki.source(articles=8)))[:5] == origins(first)


def test_a_contact_comes_before_any_request(wiki, sample, monkeypatch):
    for contact in ("", "Алесь"):
        with pytest.raises(UserError, match="BELCB_CONTACT"):
            sample(wiki.source(contact=contact))
    assert not wiki.visits
    monkeypatch.setenv("BELCB_CONTACT", "https://example.org/me")
    sample(wiki.source(contact="", articles=1))
    assert "(https://example.org/me)" in wiki.visits[0].agent


def test_retry_after_is_obeyed(wiki, sample):
    wiki.faults[2] = Response("", 429, {"Retry-After": "1"})
    assert len(origins(sample(wiki.source(articles=3)))) == 3
    assert wiki.visits[2].time - wiki.visits[1].time >= 1


@pytest.mark.parametrize(("wait", "message"), [("7200", "wait of 7200 s"), ("0", "Raise `delay`")])
def test_a_stop_keeps_the_pages_already_fetched(wiki, sample, wait, message):
    wiki.faults = dict.fromkeys((2, 3, 4), Response("", 429, {"Retry-After": wait}))
    with pytest.raises(UserError, match=message):
        sample(wiki.source(articles=3))
    kept = origins(sample(wiki.source(articles=3), fetch=False))
    wiki.faults.clear()
    assert len(kept) == 1
    assert origins(sample(wiki.source(articles=3)))[:1] == kept


def test_retry_after_as_a_date():
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    assert 90 < web.retry_after(soon) <= 100
    assert [web.retry_after(text) for text in ("3", "", "soon", "-1")] == [3, None, None, None]


def test_a_small_wiki_with_bad_pages_ends(sample):
    with Wikipedia(4) as wiki:
        wiki.pages[0]["pageprops"] = {"disambiguation": ""}
        del wiki.pages[1]["extract"]
        lag = {"MediaWiki-API-Error": "maxlag", "Retry-After": "0"}
        wiki.faults = {1: json_response({"error": {"info": "lag"}}, **lag), 3: Response("", 404)}
        found = sample(wiki.source())
        wiki.visits.clear()
        assert sample(wiki.source()) == found
        assert not wiki.visits
    assert {origin.article_id for origin in origins(found)} == {"wikipedia:3", "wikipedia:4"}
    assert found.counts["disambiguation page"] == found.counts["page without text"] == 1


def test_an_address_that_is_no_api(news, sample):
    table = {"name": "w", "kind": "wikipedia", "url": f"{news.url}/news/1", "contact": CONTACT}
    with pytest.raises(UserError, match="not a MediaWiki API"):
        sample(table | {"delay": 0})


@pytest.mark.parametrize("listing", ["/rss.xml", "/atom.xml", "/sitemap.xml", "/index.xml"])
def test_feeds_and_sitemaps_give_the_article_text_alone(news, sample, listing):
    below = "".join(f"<sitemap><loc>{news.url}/{name}</loc></sitemap>" for name in ("gone", "a.gz"))
    news.routes["/index.xml"] = Response(f'<sitemapindex xmlns="{SITEMAP}">{below}</sitemapindex>')
    news.routes["/a.gz"] = Response(gzip.compress(news.routes["/sitemap.xml"].body.encode()))
    found = sample(news.source(listing, articles=4))
    assert len(origins(found)) == sum(path.startswith("/news") for path in news.paths) == 4
    for passage in found.passages["news"]:
        number = int(passage.origin.url.removeprefix(f"{news.url}/news/"))
        assert passage.text in article_text(100_000 + number, 3).splitlines()
        assert passage.origin.licence == "cc-by-4.0"
        assert datetime.fromisoformat(passage.origin.revision) <= datetime.now(UTC)
    news.visits.clear()
    assert sample(news.source(listing, articles=4)) == found
    assert not news.visits


def test_a_page_in_windows_1251(news, sample):
    news.routes["/news/0"] = Response(news.page(article_text(5, 3)).encode("cp1251"))
    texts = {passage.text for passage in sample(news.source()).passages["news"]}
    assert texts >= set(article_text(5, 3).splitlines())


def test_robots_txt_is_obeyed_on_redirects_too(news, sample):
    rules = "User-agent: belcb\nDisallow: /*/1$\nDisallow: /private\nCrawl-delay: 0.05"
    news.routes["/robots.txt"] = Response(rules)
    news.routes["/news/2"] = Response("", 302, {"Location": "/private/2"})
    found = sample(news.source())
    assert found.counts["page: barred by robots.txt"] == 2
    assert not {"/news/1", "/private/2"} & set(news.paths)
    assert news.paths.count("/robots.txt") == 1
    assert news.visits[-1].time - news.visits[-2].time >= 0.05


def test_an_unreadable_robots_txt_allows_nothing(news, sample):
    news.routes["/robots.txt"] = Response("", 503)
    with pytest.raises(UserError, match=r"robots\.txt: HTTP 503"):
        sample(news.source())
    assert set(news.paths) == {"/robots.txt"}


def test_only_web_links_on_the_configured_sites_are_followed(news, sample, tmp_path):
    (tmp_path / "page.html").write_text(news.page(article_text(7)), encoding="utf-8")
    with NewsSite(1, text=article_text) as other:
        outside = [f"{other.url}/news/0", (tmp_path / "page.html").as_uri()]
        news.list_links(["/news/0", "/news/0#top", "/news/1", "/news/2", "http://[", *outside])
        news.routes["/news/1"] = Response("", 301, {"Location": outside[0]})
        news.routes["/news/2"] = Response("", 301, {"Location": outside[1]})
        assert [origin.url for origin in origins(sample(news.source()))] == [f"{news.url}/news/0"]
        assert not other.visits
        assert outside[0] in {
            origin.url for origin in origins(sample(news.source(sites=[other.url])))
        }


def test_dead_large_and_slow_pages_do_not_end_a_run(sample, monkeypatch):
    def trickle():
        for _ in range(100):
            time.sleep(0.05)
            yield b" "

    monkeypatch.setattr(web, "MAX_PAGE_BYTES", 10_000)
    monkeypatch.setattr(web, "PAGE_SECONDS", 1)
    with NewsSite(8) as news:
        news.routes |= {
            "/news/0": Response("", 404),
            "/news/1": Response("", 500),
            "/news/2": Response(gzip.compress(b" " * 20_000), 200, {"Content-Encoding": "gzip"}),
            "/news/3": Response(trickle()),
            "/news/4": Response("", 302, {"Location": "/news/4"}),
            "/news/5": Response(b"%PDF", 200, {"Content-Type": "application/pdf"}),
        }
        found = sample(news.source())
        assert sample(news.source()) == found
    assert len(origins(found)) == 2
    reasons = ("HTTP 404", "HTTP 500", "too large", "timed out", "too many redirects")
    assert {f"page: {reason}" for reason in reasons} | {"page without text"} <= set(found.counts)


def test_an_outage_stops_the_run_and_costs_no_page(sample):
    with NewsSite(15) as news:
        news.faults = dict.fromkeys(range(5, 100), Response("", 503))
        with pytest.raises(UserError, match="10 pages in a row failed"):
            sample(news.source())
        news.faults.clear()
        found = sample(news.source())
        assert len(origins(found)) == 15
        assert sample(news.source()) == found


@pytest.mark.parametrize(("path", "message"), [("/gone", "HTTP 404"), ("/news/0", "RSS, Atom")])
def test_an_address_that_is_no_feed(news, sample, path, message):
    with pytest.raises(UserError, match=message):
        sample(news.source(path))


ROWS = [{"id": str(number), "text": article_text(number)} for number in range(30)]


def test_a_hub_dataset_is_streamed_at_one_commit_and_saved(tmp_path):
    (tmp_path / "build.toml").write_text(
        f'[[sources]]\nname = "hub"\nkind = "hub"\ndataset = "{HubDataset.NAME}"\n'
        'articles = 5\nlicence = "cc0-1.0"\n'
    )
    script = (
        "import sys; from belcb.cli import app; app(standalone_mode=False);"
        "assert 'torch' not in sys.modules"
    )
    with HubDataset(ROWS) as hub:
        settings = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "0"}

        def run():
            command = [sys.executable, "-c", script, "sample", "build.toml", "--json"]
            done = subprocess.run(
                command, cwd=tmp_path, env=os.environ | settings, capture_output=True, check=False
            )
            assert done.returncode == 0, (done.stderr.decode(), hub.paths)
            return json.loads(done.stdout)["passages"]

        first = run()
        hub.visits.clear()
        assert run() == first
        assert not hub.visits
    assert len(first) == 10
    for passage in first:
        number = passage["article_id"].removeprefix("hub:")
        assert passage["url"] == f"{hub.url}/datasets/{hub.NAME}#{number}"
        assert (passage["revision"], passage["licence"]) == (hub.COMMIT, "cc0-1.0")


def test_a_dataset_folder_scan_and_faults(tmp_path, sample, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "train.jsonl").write_text(json_lines(ROWS), encoding="utf-8")
    table = {"name": "hub", "kind": "hub", "dataset": str(tmp_path / "set"), "licence": "mit"}
    found = origins(sample(table | {"scan": 3}))
    assert {origin.article_id for origin in found} == {"hub:0", "hub:1", "hub:2"}
    with pytest.raises(UserError, match="no column `story`"):
        sample(table | {"text_column": "story"})
    with pytest.raises(UserError, match="Bad split"):
        sample(table | {"split": "test"})
