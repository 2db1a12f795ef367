"""The built site in a real browser, with no network."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlparse

import nbformat
import pytest
import yaml
from browsing import DESKTOP, PHONE, faults, press
from playwright.sync_api import expect

from attrlens.paths import BOOK, ROOT
from attrlens.site.glossary import terms
from attrlens.site.notebooks import chapter_names

pytest_plugins = ["browsing"]
pytestmark = pytest.mark.site

SITE = ROOT / "_build" / "html"
PARTS = yaml.safe_load((BOOK / "_toc.yml").read_text())["parts"]
PAGES = ["index", *(chapter["file"] for part in PARTS for chapter in part["chapters"])]
EVERY_WIDE_TABLE_SAYS_SO = """[...document.querySelectorAll("article table")].every(table => {
  const box = table.closest(".scrolls, .pst-scrollable-table-container") ?? table.parentElement;
  const hint = box.previousElementSibling;
  return box.scrollWidth <= box.clientWidth + 1 || (hint?.matches(".scroll-hint") && !hint.hidden);
})"""


@pytest.fixture
def visit(open_page):
    return lambda name, *rest, **options: open_page(
        (SITE / f"{name}.html").as_uri(), *rest, **options
    )


def check_layout(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    page.evaluate("document.querySelectorAll('article details').forEach(d => d.open = true)")
    page.wait_for_function(f"document.documentElement.scrollWidth <= {width}", timeout=5000)
    assert page.eval_on_selector("article", "a => a.scrollWidth - a.clientWidth") <= 1
    page.wait_for_function(EVERY_WIDE_TABLE_SAYS_SO, timeout=5000)
    # A plot's 10-point text, at 180 pixels an inch, is shown at least 10 pixels high.
    scales = page.eval_on_selector_all(
        ".panels img", "all => all.map(i => i.width / i.naturalWidth)"
    )
    assert all(scale * 180 * 10 / 72 >= 10 for scale in scales)


def check_content(page):
    assert page.evaluate(
        "[...document.querySelectorAll('article img')].every(i => i.naturalWidth && i.alt)"
    )
    assert page.locator(".math").count() == page.locator(".math mjx-container").count()
    assert not page.locator("[data-mjx-error], .output.stderr, .output.traceback").count()
    prose = " ".join(page.locator("article section > p").all_inner_texts())
    assert "$" not in prose and "not run in this build" not in prose
    assert "tensor(" not in " ".join(
        page.locator(".output.stream, .output.text_plain").all_inner_texts()
    )


def check_links(page):
    links = map(urlparse, set(page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)")))
    local = [link for link in links if link.scheme == "file"]
    assert local
    for link in local:
        target = Path(unquote(link.path))
        assert target.is_file(), link
        if link.fragment and "=" not in link.fragment:  # which would be a view of the explorer
            assert f'id="{unquote(link.fragment)}"' in target.read_text("utf-8"), link


def check_results(page, name):
    notebook = nbformat.read(SITE.parent / "notebooks" / f"{name}.ipynb", as_version=4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    results = sum("text/html" in output.get("data", {}) for output in outputs)
    assert page.locator(".output.text_html").count() == results > 0


@pytest.mark.parametrize("name", PAGES)
def test_page(name, visit):
    page = visit(name)
    check_content(page)
    check_links(page)
    if name in chapter_names():
        check_results(page, name)
    for width in (DESKTOP, PHONE):
        check_layout(page, width)


@pytest.mark.parametrize(("width", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")])
@pytest.mark.parametrize("name", ["index", "explore", "01-confound", "teaching", "reference/data"])
def test_accessibility(name, width, scheme, visit):
    page = visit(name, width, scheme)
    page.evaluate("document.querySelector('.scoreboard details')?.setAttribute('open', '')")
    assert not faults(page)


@pytest.mark.parametrize("keys", [False, True])
@pytest.mark.parametrize("side", ["primary", "secondary"])
def test_the_menu_and_the_contents_open_on_a_phone(side, keys, visit):
    page = visit("01-confound", PHONE)
    press(page.locator(f".{side}-toggle"), keys)
    link = page.locator(f"dialog.bd-sidebar-{side} a.reference.internal:visible").last
    link.scroll_into_view_if_needed()
    expect(link).to_be_in_viewport()
    press(link, keys)
    expect(page).not_to_have_url((SITE / "01-confound.html").as_uri())


@pytest.mark.parametrize(("width", "keys"), [(PHONE, False), (DESKTOP, True)])
def test_a_chapter_unfolds_and_leads_to_the_glossary_and_back(width, keys, visit):
    page = visit("01-confound", width)
    for fold in (page.locator(".cell details").last, page.locator("details.sd-dropdown").last):
        press(fold.locator("summary"), keys)
        expect(fold).to_have_attribute("open", "")
    with page.expect_navigation():
        press(page.locator("a[href$='#term-descriptor']"), keys)
    expect(page.locator("#term-descriptor")).to_be_in_viewport()
    assert page.locator(".glossary dt").count() == len(terms())
    assert not page.locator(".glossary dd:not(:has(a:not([href*='#term-'])))").count()
    press(page.locator("#term-descriptor + dd a").last, keys)
    expect(page).to_have_url(re.compile("01-confound"))


@pytest.mark.parametrize(("width", "keys"), [(PHONE, False), (DESKTOP, True)])
def test_the_scoreboard_is_filtered_and_leads_to_a_claim(width, keys, visit):
    page = visit("index", width)
    shown = page.locator(".scoreboard [data-verdict]:visible")
    press(page.locator(".scoreboard summary").first, keys)
    expect(shown.first).to_be_visible()
    for name, first in {"verdict": "holds", "kind": "primary", "paper": "Gare et al."}.items():
        page.locator(f"select[name={name}]").press("ArrowDown")
        expect(page.locator(f"select[name={name}]")).to_have_value(first)
    wanted = "[data-paper^=Gare] [data-verdict=holds][data-kind=primary]"
    assert shown.count() == page.locator(wanted).count() > 0
    assert re.search(r"On \S+ \(.+\): .+ All of its interval", shown.first.inner_text())
    expect(page.locator(".scoreboard [role=status]")).to_contain_text(f"{shown.count()} of")
    with page.expect_navigation():
        press(page.locator(".scoreboard a:visible").first, keys)
    expect(page.locator("tr:target")).to_be_in_viewport()


def test_the_explorer_fills_the_page_and_links_to_chapters(visit):
    page = visit("explore")
    assert page.locator(".attrlens-explorer").bounding_box()["width"] > 850
    page.get_by_label("Random strings").tap()
    expect(page).to_have_url(re.compile("words=random"))
    page.reload()
    expect(page.get_by_label("Random strings")).to_be_checked()
    page.locator("[data-source=random] a").tap()
    expect(page).to_have_url(re.compile("02-selection"))


@pytest.mark.parametrize(("width", "keys"), [(PHONE, False), (DESKTOP, True)])
def test_the_explorer_follows_the_theme_switch(width, keys, visit):
    page = visit("explore", width)
    light = page.locator("#accuracy").evaluate("figure => getComputedStyle(figure).color")
    press(page.locator(".theme-switch-button"), keys)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator("#accuracy")).not_to_have_css("color", light)


def test_the_api_page_gives_return_types(visit):
    page = visit("reference/api")
    for name, kind in {
        "select": "Classifier",
        "shift": "DataFrame",
        "evaluate": "DataFrame",
    }.items():
        entry = page.locator(f"[id='attrlens.{name}'] + dd")
        expect(entry.locator("dt:has-text('Return type') + dd")).to_have_text(kind)


@pytest.fixture
def served():
    """The site on a server of our own: a browser quotes search results only from one."""
    handler = partial(SimpleHTTPRequestHandler, directory=SITE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize("on_disk", [False, True])
def test_one_search_box_finds_prose(on_disk, open_page, served):
    page = open_page((SITE / "index.html").as_uri() if on_disk else served)
    page.locator(".search-button__button:visible").tap()
    page.keyboard.type("accuracy\n")
    expect(page.locator(".search-summary")).to_contain_text("finished", timeout=30_000)
    assert page.locator("ul.search li").count() > 5
    assert page.locator("input[type=search]:visible, .search-button-field:visible").count() == 1
    if not on_disk:
        page.wait_for_load_state("networkidle")
        quotes = " ".join(page.locator("ul.search .context").all_inner_texts())
        assert "accuracy" in quotes and not re.search(r"import (attrlens|pandas|\()", quotes)
