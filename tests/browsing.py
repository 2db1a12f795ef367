"""A real browser with a touch screen and no network, for the tests of pages. PYTEST_DONT_REWRITE"""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

WIDTHS = PHONE, DESKTOP = 375, 1280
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
def open_page(browser):
    """Open an address. The test fails if the page logs an error or asks for any other server."""
    page, problems = browser.new_page(has_touch=True, reduced_motion="reduce"), []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))

    def open_page(address, width=DESKTOP, scheme="light"):
        page.route(
            lambda url: url.startswith("http") and not url.startswith(address),
            lambda route: (problems.append(route.request.url), route.abort()),
        )
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        page.goto(address)
        page.evaluate("window.MathJax?.startup?.promise")
        return page

    yield open_page
    page.close()
    assert not problems, problems


def press(control, keys, key="Enter"):
    """Work a control with a key or with a finger. A click would hide the faults of both."""
    control.press(key) if keys else control.tap()


def faults(page):
    """What axe-core finds against WCAG 2.2 at levels A and AA."""
    tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
    # Preloading would fetch the style sheets again, which a page on disk may not do.
    found = Axe().run(page, options={"runOnly": tags, "resultTypes": ["violations"], "preload": 0})
    return [
        f"{rule['id']}: {node['target']} {node['failureSummary']}"
        for rule in found.response["violations"]
        for node in rule["nodes"][:5]
    ]
