"""A report in a real browser: its figures are the package's, and every control works."""

import html
import re

import pandas as pd
import pytest
from browsing import DESKTOP, PHONE, WIDTHS, faults, press
from playwright.sync_api import expect

import attrlens
from attrlens.data.descriptors import descriptors_for
from attrlens.display.explorer.page import SOURCES

pytest_plugins = ["browsing"]
pytestmark = pytest.mark.site

CLASSES = ["apple", "cat", "dog", "fox", "leopard", "peach", "tiger", "tomato", "wolf"]


@pytest.fixture(scope="module")
def task():
    train = attrlens.load_examples("emoji:train")
    return train.only(CLASSES), attrlens.load_examples("emoji:test", train=train).only(CLASSES)


@pytest.fixture(scope="module")
def made(task, tmp_path_factory):
    file = tmp_path_factory.mktemp("report") / "report.html"
    descriptors = dict(zip(CLASSES, descriptors_for("emoji", task[0].classes), strict=True))
    probe = attrlens.ProbeSelector(attrlens.embed_pool(names=CLASSES), steps=50)
    probe.fit(task[0].X, task[0].y)
    result = attrlens.report(*task, file, descriptors=descriptors, probe=probe, heatmaps=3)
    return result, file.as_uri()


def slide(slider, share):
    """Drag a finger from the middle of a slider to this share of its length."""
    slider.scroll_into_view_if_needed()
    box, screen = slider.bounding_box(), slider.page.context.new_cdp_session(slider.page)
    for kind, at in (("Start", 0.5), ("Move", (0.5 + share) / 2), ("Move", share), ("End", None)):
        finger = {"x": box["x"] + (at or 0) * box["width"], "y": box["y"] + box["height"] / 2}
        points = [] if at is None else [finger]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})


def test_every_view_gets_the_images_right_that_the_package_does(made, task, open_page):
    result, address = made
    page = open_page(address)
    for row in result.accuracy.itertuples():
        view = f"words={row.words}&k={row.k:g}&truth={row.truth:g}&named={row.named:d}"
        page.goto(f"{address}#{view}")
        expect(page.get_by_label(SOURCES[row.words], exact=True)).to_be_checked()
        expect(page.locator("#accuracy")).to_have_text(f"{row.accuracy:.1f}%")
        if not page.locator(".tile[title$='a tie']").count():
            right = round(row.accuracy * len(task[1]) / 100)
            expect(page.locator(".tile[title$=': right']")).to_have_count(right)


@pytest.mark.parametrize(("key", "factor"), [("Home", 0), ("End", 3)])
def test_an_edit_does_what_it_does_in_the_package(key, factor, made, task, open_page):
    page, model = open_page(made[1]), attrlens.select(task[0], validate=False)
    before = attrlens.classify(model, task[1])
    expect(page.locator("#accuracy")).to_have_text(f"{before.accuracy:.1f}%")
    label = page.locator(".class h3").first.inner_text().split()[0]
    for button in page.locator(".class").first.get_by_role("button").all():
        word = button.locator("span").first.inner_text()
        button.tap()
        page.locator("#weight").press(key)
        model = model.reweight(label, word, factor * model.classes[label]["attributes"][word])
    after = attrlens.classify(model, task[1])
    changed = int((after.table["predicted"] != before.table["predicted"]).sum())
    assert changed
    expect(page.locator("#accuracy")).to_have_text(f"{after.accuracy:.1f}%")
    expect(page.locator("#effect")).to_contain_text(f"the class of {changed} of")
    page.locator("#show").press("End")
    expect(page.locator(".tile:visible")).to_have_count(changed)


@pytest.mark.parametrize("keys", [False, True])
@pytest.mark.parametrize("width", WIDTHS)
def test_every_control_works_and_the_address_remembers(width, keys, made, open_page):
    page = open_page(made[1], width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    def drag(name, share):
        slider = page.locator(name)
        slider.press("End" if share > 0.5 else "Home") if keys else slide(slider, share)

    def heatmap():
        return page.locator("#map").evaluate("canvas => canvas.toDataURL()")

    press(page.get_by_label("Ours" if keys else "Random strings", exact=True), keys, "ArrowRight")
    expect(page.locator("#truth")).to_be_disabled()
    press(page.get_by_label("Random strings" if keys else "Ours", exact=True), keys, "ArrowLeft")
    drag("#truth", 0.02)
    expect(page.locator("#truth-value")).to_have_text("0")
    drag("#k", 0.02)
    expect(page.locator(".class li")).to_have_count(2)
    press(page.get_by_label("Add the class name"), keys, "Space")

    tiles, first = page.locator(".tile input"), heatmap()
    press(tiles.nth(0 if keys else 1), keys, "ArrowRight")
    expect(tiles.nth(1)).to_be_checked()
    second = heatmap()
    press(page.locator(".class button").last, keys)
    assert len({first, second, heatmap()}) == 3
    drag("#weight", 0.98)
    expect(page.locator("#weight-value")).to_have_text("× 3")
    press(box := page.locator(".class input").first, keys, "Space")
    expect(box).not_to_be_checked()
    expect(box).to_be_focused()
    press(page.locator("#changed button").last, keys)
    page.locator("#show").press("ArrowDown")

    expect(page).to_have_url(re.compile(r"k=1&truth=0&.*show=wrong.*named=1&edit=[\d.]+x3_"))
    seen = page.locator(".attrlens-explorer").aria_snapshot()
    page.reload()
    assert page.locator(".attrlens-explorer").aria_snapshot() == seen
    press(page.get_by_role("button", name="Undo edits"), keys)
    expect(page.locator("#changed button")).to_have_count(0)


@pytest.mark.parametrize(("width", "scheme"), [(DESKTOP, "dark"), (PHONE, "light")])
def test_accessibility(width, scheme, made, open_page):
    page = open_page(made[1], width, scheme)
    page.locator(".class input").first.tap()
    assert not faults(page)


def test_a_mistyped_address_opens_the_first_view(made, open_page):
    page = open_page(f"{made[1]}#words=x&k=99&image=-1&show=%&focus=9.9&edit=999.9x0_zz")
    expect(page.get_by_label("Ours", exact=True)).to_be_checked()
    expect(page.locator("#k-value")).to_have_text("5")


def test_a_notebook_shows_it_twice_over_or_a_table_without_scripts(made, open_page, tmp_path):
    shown = made[0]._repr_html_()
    inert = f'<iframe sandbox srcdoc="{html.escape(shown.rpartition("<script>")[0])}"></iframe>'
    (file := tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{2 * shown}", "utf-8")
    page = open_page(file.as_uri())
    expect(page.locator("#accuracy")).to_have_count(2)
    expect(page.locator("table").first).to_be_hidden()
    page.set_content(inert)
    expect(page.frame_locator("iframe").locator("tbody tr:visible")).to_have_count(8)


def test_a_users_texts_stay_text(make_folder, open_page, tmp_path):
    names = ["</script><img src=x>", "<!-- <script> & 猫 $x$ {{x}}"]
    folder = make_folder("photos", {"a": "tiger", "b": "lemon"})
    rows = [(str(f), names[f.parent.name == "b"]) for f in folder.glob("*/*")]
    pd.DataFrame(rows, columns=["path", "label"]).to_csv(tmp_path / "index.csv", index=False)
    descriptors = {name: ["<b>striped</b> </script>"] for name in names}
    file, pool = tmp_path / "report.html", ["striped", "yellow"]
    attrlens.report(
        tmp_path / "index.csv", output=file, pool=pool, k=1, descriptors=descriptors, heatmaps=0
    )
    page = open_page(f"{file.as_uri()}#words=llm")
    expect(page.locator(".class button").first).to_contain_text("<b>striped</b> </script>")
    expect(page.locator("#classes")).to_contain_text("<script>")
    assert page.locator("script").count() == 2 and not page.locator("img[src=x], .class b").count()
