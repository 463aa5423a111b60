"""The page in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-first-run",
]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report, alone in an empty directory, and check that it needs nothing else."""
    page = browser.new_page(viewport={"width": 1100, "height": 700})
    page.set_default_timeout(120_000)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def open_report(report):
        alone = tmp_path / "report.html"
        shutil.copy(report, alone)
        page.goto(alone.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
        assert complaints == []
        widths = page.eval_on_selector_all("img", "all => all.map(each => each.naturalWidth)")
        assert len(widths) == len(list(report.parent.glob("figures/*.pdf")))
        assert min(widths) > 0
        return page

    yield open_report
    page.close()


def test_the_page_opens_with_the_answer(visit, full_report):
    page = visit(full_report)
    headline = page.locator(".headline")
    assert headline.inner_text().startswith("chrl won: it beats ease")
    assert headline.bounding_box()["y"] < 200
    answer = page.locator(".answer").inner_text()
    for words in ("(generated)", "2 trials failed", "Rows were shuffled.", "top 200"):
        assert words in answer
    assert page.locator("#table-results tr:has(.best) td").first.inner_text() == "chrl"
    assert "Scored 1 time" in page.locator("#protocol").inner_text()


def test_every_link_leads_somewhere(visit, full_report):
    page = visit(full_report)
    links = page.eval_on_selector_all("a", "all => all.map(each => each.getAttribute('href'))")
    files = {full_report.parent / link for link in links if not link.startswith("#")}
    assert files == set(full_report.parent.glob("*/*"))
    assert all(page.locator(link).count() == 1 for link in links if link.startswith("#"))


def test_every_figure_and_table_carries_its_protocol(visit, full_report):
    page = visit(full_report)
    drawn = page.eval_on_selector_all("img", "all => all.map(i => atob(i.src.split(',')[1]))")
    captions = page.locator("figure:has(table) figcaption").all_inner_texts()
    assert len(captions) >= 9
    for words in drawn + captions:
        assert "toy (generated), hash 0123abcd; leave-one-out, full ranking" in words


def test_the_page_fits_a_phone(visit, awkward_report):
    page = visit(awkward_report)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_users_text_stays_text(visit, awkward_report, awkward):
    page = visit(awkward_report)
    assert page.locator("script, img[src=x]").count() == 0
    assert page.title() == f"{awkward[0]}: recsweep report"
    names = page.locator("#table-results td:first-child").all_text_contents()
    assert set(awkward[:3]) <= set(names)
    assert awkward[0] in page.locator("#table-failures").inner_text()
