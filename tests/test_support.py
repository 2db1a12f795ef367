"""Words that the images support, in a toy world where every term is one direction."""

import re
import tomllib
import zlib
from runpy import run_path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
import torch.nn.functional as F

import attrlens
from attrlens import AttrlensError, Pool, Pursuit
from attrlens.methods import vocabulary
from attrlens.paths import STARTER

WORDS = STARTER / "words"
SORTS = pd.DataFrame(
    {"example": ["trout", "plum", "pear"], "sort": ["fish/a", "fruit/b", "fruit/c"]}
)
POOL = pd.DataFrame(
    [(colour, "colour", "", "") for colour in ("purple", "yellow", "green")]
    + [("purple fins", "", "fish", ""), ("scales", "", "fish", ""), ("stem", "", "fruit", "")]
    + [("round", "", "fruit/b", "ball"), ("spherical", "", "fruit/b", "ball")],
    columns=["attribute", "topic", "usual", "meanings"],
).assign(possible=lambda pool: pool["usual"])
SCENES = ["purple plum stem round spherical", "yellow pear stem", "yellow trout scales"]


def texts(sentences):
    def direction(term):
        return torch.randn(512, generator=torch.Generator().manual_seed(zlib.crc32(term.encode())))

    sums = [sum(map(direction, re.findall(r"\w+", text))) for text in sentences]
    return F.normalize(torch.stack(sums), dim=1)


def photos(scenes=SCENES, shots=6):
    y = torch.arange(len(scenes)).repeat(shots)
    noise = torch.randn(len(y), 512, generator=torch.Generator().manual_seed(0))
    return F.normalize(texts(scenes)[y] + 0.02 * noise, dim=1), y


@pytest.fixture
def toy(monkeypatch):
    """Makes a pool of the toy world, without some of its words."""
    monkeypatch.setattr(vocabulary, "Encoder", lambda *_, **__: SimpleNamespace(texts=texts))
    monkeypatch.setattr(vocabulary, "known_sorts", lambda: SORTS)

    def make(table=POOL, without=()):
        words = [word for word in table["attribute"] if word not in without]
        return Pool(words, texts(words), table=table)

    return make


def lists(fitted):
    return list(map(set, fitted.words_))


def test_a_class_gets_only_what_it_shows_and_says_nothing_twice(toy):
    fitted = Pursuit(toy()).fit(*photos())
    plum, pear, _ = lists(fitted)
    assert plum in ({"purple", "stem", "round"}, {"purple", "stem", "spherical"})
    assert pear == {"yellow", "stem"} and fitted.score(*photos()) == 1
    assert fitted.share_[:, 1].tolist() == [0, 1, 1]  # yellow


def test_two_yellow_classes_are_both_yellow(toy):
    assert all("yellow" in words for words in Pursuit(toy()).fit(*photos(SCENES[1:])).words_)


def test_a_forbidden_word_still_beats_its_rivals(toy):
    assert lists(Pursuit(toy(without=["yellow"])).fit(*photos()))[1] == {"stem"}
    with pytest.raises(AttrlensError, match="no word about the thing"):
        Pursuit(toy(POOL.assign(kind="photograph"))).fit(*photos())


@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.parametrize("shots", [1, 6])
def test_a_class_that_shows_nothing_still_gets_a_word(toy, k, shots):
    fitted = Pursuit(toy(), k, truth=1).fit(*photos(["fog", "fog", "smoke"], shots))
    assert (
        all(fitted.words_)
        and fitted.weight_.isfinite().all()
        and fitted.intercept_.isfinite().all()
    )


def test_a_plain_list_finds_its_own_rivals(toy):
    pool = toy(
        pd.DataFrame(
            {"attribute": ["red crown", "blue crown", "green crown", "long tail", "webbed feet"]}
        )
    )
    assert vocabulary.vocabulary_of(pool)[0].topics.tolist() == [1, 1, 1, 0, 0]
    red, blue = Pursuit(pool).fit(*photos(["red crown", "blue crown"])).words_
    assert "red crown" in red and "blue crown" in blue and "blue crown" not in red


def test_a_result_states_its_evidence(make_folder):
    model = attrlens.select(make_folder("train"))
    table, checked = model.table(), model.notes["cross_validation"]
    assert (table["share"] >= 50).all() and table["share"].mean() > table["others"].mean() + 30
    assert set(table["stability"]) <= {0, 25, 50, 75, 100} and table["stability"].mean() > 50
    assert any("orange" in word for word in model.classes["tiger"]["attributes"])
    assert checked["words"] > 90 and f"{checked['random strings']}% with random" in repr(model)
    assert "stability" not in attrlens.select(make_folder("one"), shots=1).table()


def test_the_bundled_tables_match_their_source():
    script = run_path(str(STARTER.parents[1] / "scripts" / "make_pool.py"))
    made = script["tables"](tomllib.loads((WORDS / "pool-source.toml").read_text("utf-8")))
    for name, table in zip(("pool.csv", "sorts.csv"), made, strict=True):
        assert table.to_csv(index=False, lineterminator="\n") == (WORDS / name).read_text("utf-8")


def test_no_colour_of_skin_is_offered_for_a_person():
    pool = pd.read_csv(WORDS / "pool.csv", keep_default_na=False)
    people = pool[pool["possible"].str.contains("person")]
    assert len(people) and "colour" not in set(people["kind"])
