"""Real photographs: agreement with an independent implementation, and pursuit's targets."""

import pytest

import attrlens
from attrlens import book, evaluate, load_examples, prompt_scorer, templated, with_names
from attrlens.data.manifests import folder_of, manifests, read_index
from attrlens.paths import MANIFESTS

pytestmark = pytest.mark.pack


@pytest.mark.parametrize(
    ("split", "expected"),
    [("test", [76.4, 80.0, 79.0, 33.8, 45.7]), ("sketch", [51.7, 55.0, 54.4, 26.8, 33.4])],
)
def test_deterministic_rows_agree_with_the_reference(split, expected, encoder):
    train = load_examples("imagenet-100:train", encoder)
    test = load_examples(f"imagenet-100:{split}", encoder, train=train)
    own = book.descriptors_for("imagenet", train.classes)
    prompts = [
        templated(train.names, "{}"),
        templated(train.names, "a photo of a {}."),
        with_names(train.names, own),
        own,
    ]
    scorers = [prompt_scorer(encoder, texts) for texts in prompts]
    scorers.append(attrlens.MeanSelector("vaw+lsa").fit(train.X, train.y))
    assert [100 * evaluate(s, test)["correct"].mean() for s in scorers] == pytest.approx(
        expected, abs=1.5
    )


@pytest.mark.parametrize(
    ("dataset", "least"),
    [
        ("imagenet-100", {"test": 70, "sketch": 33.4}),
        ("birds", {"test": 60}),
        ("produce", {"test": 62}),
    ],
)
def test_pursuit_with_no_test_of_truth_reaches_its_targets(dataset, least):
    model = attrlens.select(f"{dataset}:train", "vaw+lsa", truth=0, validate=False)
    for split, accuracy in least.items():
        assert attrlens.classify(model, f"{dataset}:{split}").accuracy >= accuracy


def test_fast_precision_keeps_embeddings_and_accuracy(encoder):
    train = load_examples("imagenet-100:train", encoder)
    exact, fast = (
        load_examples("imagenet-100:test", e, train=train)
        for e in (encoder, attrlens.Encoder(precision="fast"))
    )
    scorer = prompt_scorer(encoder, templated(train.names, "a photo of a {}."))
    assert (exact.X * fast.X).sum(1).mean() >= 0.998
    assert (
        abs((evaluate(scorer, fast)["correct"] - evaluate(scorer, exact)["correct"]).mean()) < 0.005
    )


@pytest.mark.parametrize(
    ("dataset", "least"), [("imagenet-100", 62), ("birds", 52), ("produce", 60)]
)
def test_the_default_reaches_its_targets(dataset, least):
    model = attrlens.select(dataset, validate=False)
    assert attrlens.classify(model, f"{dataset}:test").accuracy >= least


@pytest.mark.parametrize(("dataset", "source"), [("birds", "cub"), ("imagenet-1k", "visa")])
def test_people_confirm_the_words(dataset, source):
    train = load_examples(dataset)
    true = book.ratings(source, train.classes)
    train = train.only(true.index)
    fitted = attrlens.Pursuit(list(true)).fit(train.X, train.y)
    assert attrlens.lift(fitted.words_, true)["lift"].mean() >= 30
    if source == "cub":
        assert evaluate(fitted, load_examples("birds:test", train=train))["correct"].mean() >= 0.5


@pytest.mark.parametrize(
    "dataset", [n for n, entry in manifests().items() if entry["kind"] == "classroom"]
)
def test_the_manifest_lists_the_pack(dataset):
    ours, pack = (
        read_index(MANIFESTS / "classroom" / f"{dataset}.csv"),
        read_index(folder_of(dataset) / "index.csv"),
    )
    assert ours.values.tolist() == pack[ours.columns].drop_duplicates().values.tolist()
