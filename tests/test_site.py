"""The built site in a real browser, with no network."""

import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import nbformat
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from attrlens.paths import BOOK, ROOT
from attrlens.site.notebooks import chapter_names

pytestmark = pytest.mark.site

SITE = ROOT / "_build" / "html"
PARTS = yaml.safe_load((BOOK / "_toc.yml").read_text())["parts"]
PAGES = ["index", *(chapter["file"] for part in PARTS for chapter in part["chapters"])]
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a page. The test fails if it logs an error or asks for anything from the network."""
    page, problems = browser.new_page(has_touch=True), []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.route("http*://**", lambda route: (problems.append(route.request.url), route.abort()))

    def visit(name, width=1280):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto((SITE / f"{name}.html").as_uri())
        page.evaluate("window.MathJax?.startup?.promise")
        return page

    yield visit
    page.close()
    assert not problems


@pytest.mark.parametrize("width", [1280, 375])
@pytest.mark.parametrize("name", PAGES)
def test_page(name, width, visit):
    page = visit(name, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.eval_on_selector("article", "a => a.scrollWidth - a.clientWidth") <= 1
    assert not page.eval_on_selector_all(
        "article img", "all => all.filter(i => !i.naturalWidth || !i.alt).length"
    )
    assert page.locator(".math").count() == page.locator(".math mjx-container").count()
    assert not page.locator("[data-mjx-error], .output.stderr, .output.traceback").count()
    prose = " ".join(page.locator("article section > p").all_inner_texts())
    assert "$" not in prose and "not run in this build" not in prose
    assert "tensor(" not in " ".join(
        page.locator(".output.stream, .output.text_plain").all_inner_texts()
    )


@pytest.mark.parametrize("name", PAGES)
def test_links(name, visit):
    links = map(
        urlparse, set(visit(name).eval_on_selector_all("a[href]", "all => all.map(a => a.href)"))
    )
    local = [link for link in links if link.scheme == "file"]
    assert local
    for link in local:
        target = Path(unquote(link.path))
        assert target.is_file(), link
        assert not link.fragment or f'id="{unquote(link.fragment)}"' in target.read_text("utf-8"), (
            link
        )


@pytest.mark.parametrize("name", chapter_names())
def test_every_result_of_a_notebook_reaches_its_page(name, visit):
    notebook = nbformat.read(SITE.parent / "notebooks" / f"{name}.ipynb", as_version=4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    results = sum("text/html" in output.get("data", {}) for output in outputs)
    assert visit(name).locator(".output.text_html").count() == results > 0


@pytest.mark.parametrize(
    ("button", "panel"),
    [("primary", ".bd-sidebar-primary"), ("secondary", ".bd-sidebar-secondary")],
)
def test_the_menu_and_the_contents_open_on_a_phone(button, panel, visit):
    page = visit("02-selection", 375)
    page.locator(f".{button}-toggle:visible").tap()
    link = page.locator(f"{panel} a.reference.internal:visible").last
    link.scroll_into_view_if_needed()
    expect(link).to_be_in_viewport()
    link.tap()
    expect(page).not_to_have_url((SITE / "02-selection.html").as_uri())
