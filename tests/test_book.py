"""Chapters through papermill, their verdicts, and the recorded results."""

import ast
import json
import re
import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pillow_heif
import pytest
import scipy.stats
import torch
from PIL import Image

import attrlens
from attrlens import AttrlensError, book
from attrlens.book import fits
from attrlens.book.claims import judge, published_claims, verdict
from attrlens.book.results import RECORDED, recorded
from attrlens.paths import BOOK
from attrlens.site import notebooks, prose
from attrlens.site.build import build

CHAPTERS = list(published_claims()["chapter"].unique())


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ((1, 2), "holds"),
        ((-1, 2), "inconclusive"),
        ((4, 6), "inconclusive"),
        ((-2, -1), "does not hold"),
        ((6, 7), "does not hold"),
    ],
)
def test_verdicts(interval, expected):
    assert verdict(*interval, above=0, below=5) == expected


def test_a_claim_cannot_be_passed_over():
    with pytest.raises(KeyError, match="collapse"):
        judge("01-confound", {"random-words": "not run"})


def test_a_primary_claim_is_judged_on_a_wider_interval():
    claims, gains = published_claims(), [1.0, 2.0, 3.0, 4.0, 5.0]
    table = pd.DataFrame(
        [(d, g) for d in ("imagenet-1k:test", "x") for g in gains], columns=["data", "gain"]
    )
    evidence = dict.fromkeys(claims.query("chapter == '01-confound'").index, "not run")
    rows = judge("01-confound", evidence | {"collapse": attrlens.average(table, "gain")})
    primary, other = rows.query("id == 'collapse'").itertuples()
    level = 1 - 0.05 / (claims["primary"] != "").sum()
    assert (primary.low, primary.high) == pytest.approx(
        scipy.stats.ttest_1samp(gains, 0).confidence_interval(level)
    )
    assert (primary.verdict, other.verdict) == ("inconclusive", "holds")
    assert set(rows.query("id != 'collapse'")["verdict"]) == {"not tested"}


def test_a_sentence_takes_its_figure_and_its_direction_from_the_record():
    figure = recorded("01-confound", "accuracy")["accuracy"][0]
    text = '{{ at("accuracy", "imagenet-1k:test", "name only") }}{{ holds("collapse", "imagenet-1k:test") }}%'
    assert prose.fill(text, "01-confound") == f"{figure:.0f}%"
    for wrong in ('{{ at("accuracy", "name only") }}', '{{ fails("collapse") }}'):
        with pytest.raises(AttrlensError, match="01-confound"):
            prose.fill(wrong, "01-confound")


def test_the_readme_quotes_the_recorded_figures():
    headline = runpy.run_path(str(BOOK.parent / "scripts" / "make_front.py"))["headline"]()
    assert headline in (BOOK.parent / "README.md").read_text("utf-8")


def cells(name, *tags):
    return [
        c.source for c in notebooks.read(name).cells if set(tags) & set(c.metadata.get("tags", ()))
    ]


@pytest.mark.parametrize("name", [n for n in notebooks.chapter_names() if cells(n, "plain")])
def test_the_plain_forms_agree_with_the_package(name):
    """Each of those cells asserts it."""
    assert all("assert " in cell for cell in cells(name, "plain"))
    exec("\n".join(cells(name, "setup", "plain")), {})


@pytest.mark.parametrize("name", notebooks.chapter_names())
def test_a_chapter_uses_only_documented_names(name):
    reference, used = (BOOK / "reference" / "api.md").read_text("utf-8"), set()
    for node in ast.walk(ast.parse((BOOK / f"{name}.py").read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("attrlens"):
            used |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in (
            "attrlens",
            "book",
        ):
            used.add(f"attrlens.{'book.' * (node.value.id == 'book')}{node.attr}")
    assert not used - {"attrlens.book", *re.findall(r":: (attrlens\S+)", reference)}


def test_a_fit_is_recalled_only_for_the_same_method_data_and_code(empty_cache, monkeypatch, words):
    X, pool = torch.randn(8, 1024), attrlens.embed_pool(words)
    train, other = (attrlens.load_examples(X, labels=list(y)) for y in ("abababab", "aaaabbbb"))
    learn, calls = attrlens.MeanSelector._learn, []
    monkeypatch.setattr(attrlens.MeanSelector, "_learn", lambda *a: calls.append(1) or learn(*a))
    first, again = (book.fit(attrlens.MeanSelector(pool), train) for _ in range(2))
    assert len(calls) == 1 and first.seconds_ == again.seconds_
    assert again.keep(3).words_ == [own[:3] for own in first.words_]
    assert (again.predict(X) == first.predict(X)).all()
    book.fit(attrlens.MeanSelector(pool), other)
    book.fit(attrlens.MeanSelector(pool, k=2), train)
    book.fit(attrlens.MeanSelector(attrlens.embed_pool(words[::-1])), train)
    monkeypatch.setattr(fits, "_code", lambda: "changed")
    book.fit(attrlens.MeanSelector(pool), train)
    assert len(calls) == 5


def test_tuning_scores_only_held_out_shots_and_one_shot_is_one_draw():
    X = torch.eye(1024)[[0, 1] * 4] + 0.01 * torch.randn(8, 1024)
    train = attrlens.load_examples(X, labels=list("abababab"))

    def make(part, sign):
        assert len(part) == 6
        return attrlens.Scorer(sign * torch.eye(1024)[:2])

    assert book.tune(make, {"sign": [-1, 1]}, train) == {"sign": 1}
    assert book.tune(make, {"sign": [-1, 1]}, train.shots(1)) == {"sign": -1}
    assert [list(book.draws(train, n, range(3))) for n in (2, 4)] == [[0, 1, 2], [0]]


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_every_claim_has_a_recorded_verdict_with_provenance(chapter):
    assert set(recorded(chapter, "claims")["id"]) == set(
        published_claims().query("chapter == @chapter").index
    )
    provenance = json.loads((RECORDED / chapter / "provenance.json").read_text())
    assert (provenance["profile"], provenance["model"], provenance["seed"]) == (
        "classroom",
        "RN50",
        0,
    )
    assert provenance["data"] and provenance["versions"]


@pytest.mark.parametrize("name", [name for name in notebooks.chapter_names() if name != "explore"])
def test_students_get_every_cell_but_the_solutions(name):
    student = "".join(cell.source for cell in notebooks.for_students(notebooks.read(name)).cells)
    solutions, answers = cells(name, "solution"), cells(name, "answer")
    assert student.count("# Your answer") == len(solutions) == len(answers) > 1
    for cell in notebooks.read(name).cells:
        assert (cell.source in student) == (cell.source not in solutions + answers)


def papermill(name, folder, *parameters):
    notebooks.write(notebooks.read(name), folder / "in.ipynb")
    command = [sys.executable, "-m", "papermill", "in.ipynb", "out.ipynb"]
    command += [str(part) for pair in parameters for part in ("-p", *pair)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_misspelt_parameter_is_an_error(tmp_path):
    done = papermill("01-confound", tmp_path, ("sead", 3))
    assert done.returncode and "Unknown parameter 'sead'" in done.stderr


def test_the_same_seed_gives_the_same_tables_from_any_folder(tmp_path, monkeypatch):
    tables = []
    for run, seed in enumerate((1, 1, 2)):
        monkeypatch.setenv("ATTRLENS_RESULTS", str(tmp_path / str(run)))
        assert papermill("01-confound", tmp_path, ("seed", seed), ("k", 3)).returncode == 0
        tables.append(
            {file.name: file.read_text() for file in (tmp_path / str(run)).glob("*/*.csv")}
        )
    assert tables[0] == tables[1] != tables[2]


def test_a_failing_cell_fails_the_build(tmp_path):
    with pytest.raises(AttrlensError, match=r"12-your-images failed.*no folder"):
        build(["12"], "starter", tmp_path, {"folder": str(tmp_path / "nowhere")})
    assert not (tmp_path / "html").exists()


def test_a_build_does_not_replace_someone_elses_files(tmp_path):
    (tmp_path / "html").mkdir()
    (tmp_path / "html" / "mine.txt").touch()
    with pytest.raises(AttrlensError, match="not a built book"):
        build([], "starter", tmp_path, {})


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no < in a name")
def test_chapter_12_on_a_folder_as_people_have_them(make_folder, pool_file, tmp_path):
    classes = {
        "=1+1": "frog",
        "<b>x": "lemon",
        "$x$ {x}": "tiger",
        "007": "owl",
        "010.Écureuil_猫": "chipmunk",
    }
    folder, test = (
        make_folder(".trip/my photos", classes),
        make_folder("test", {"007": "owl"}, "test"),
    )
    first = next((folder / "007").iterdir())
    (test / "007" / "leak.webp").write_bytes(first.read_bytes())
    (folder / ".DS_Store").write_bytes(b"junk")
    (folder / "007" / "raw.cr2").write_bytes(b"junk")
    owl = Image.open(first).convert("RGB")
    for name, mode in {"a.JPG": "CMYK", "b.png": "LA", "d.gif": "P"}.items():
        owl.convert(mode).save(folder / "007" / name)
    pillow_heif.from_pillow(owl).save(folder / "007" / "c.heic")
    Image.fromarray(np.asarray(owl.convert("L"), np.uint16) * 257).save(folder / "007" / "e.tif")
    parameters = {"folder": folder, "test_folder": test, "second_folder": test, "pool": pool_file}
    parameters |= {"save_to": tmp_path / "m.json"}
    page = json.dumps(
        notebooks.execute("12-your-images", {k: str(v) for k, v in parameters.items()}, tmp_path)
    )
    assert re.search(r"Warning: Skipped[^\"]*raw\.cr2", page)
    assert set(json.loads((tmp_path / "m.json").read_bytes())["classes"]) == set(classes)
    html = [
        o["data"].get("text/html", "")
        for c in json.loads(page)["cells"]
        for o in c.get("outputs", ())
        if "data" in o
    ]
    assert (
        "&lt;b&gt;x" in "".join(html)
        and "<b>x" not in "".join(html)
        and "Accuracy on 3 held-out" in "".join(html)
    )


def test_papermill_reads_the_folder_that_was_typed(make_folder, pool_file, tmp_path):
    make_folder("007"), make_folder("7", {"x": "owl", "y": "fox"})
    done = papermill(
        "12-your-images", tmp_path, ("folder", "007"), ("pool", pool_file), ("save_to", "m.json")
    )
    assert done.returncode == 0, done.stderr
    assert list(attrlens.load(tmp_path / "m.json").classes) == ["frog", "lemon", "tiger"]


def test_a_chapter_of_the_paper_runs_on_a_folder(make_folder, tmp_path):
    lists = {
        "frog": ["green", "wet"],
        "lemon": ["yellow", "oval"],
        "tiger": ["orange fur", "striped"],
    }
    (tmp_path / "d.json").write_text(json.dumps(lists))
    parameters = {"folder": str(make_folder("mine", split="test"))}
    with pytest.raises(AttrlensError, match="also needs descriptor_file"):
        book.start("01-confound", "starter", "RN50", descriptor_file="", **parameters)
    notebooks.execute(
        "01-confound", parameters | {"descriptor_file": str(tmp_path / "d.json")}, tmp_path
    )
    claims = pd.read_csv(tmp_path / "01-confound" / "claims.csv", index_col="id")
    assert claims.at["collapse", "data"] == "mine:test"
    assert claims.at["wrong-under-shift", "verdict"] == "not tested"


def test_a_chapter_never_saves_over_its_input(pool_file, tmp_path):
    before = pool_file.read_text()
    with pytest.raises(AttrlensError, match="also an input"):
        notebooks.execute(
            "12-your-images", {"pool": str(pool_file), "save_to": str(pool_file)}, tmp_path
        )
    assert pool_file.read_text() == before


def test_recorded_rows_agree_with_the_reference():
    table = recorded("01-confound", "accuracy").set_index(["data", "prompt"])["accuracy"]
    ours = table["imagenet-1k:test"][["name only", "name + descriptors", "descriptors alone"]]
    assert ours.tolist() == pytest.approx([64.0, 66.8, 15.0], abs=1.5)
