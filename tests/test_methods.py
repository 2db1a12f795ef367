"""The methods as scikit-learn estimators. Their plain forms stand in the chapters."""

import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

import attrlens
from attrlens import AttrlensError, MeanSelector, Pool, ProbeSelector, Scorer
from attrlens.methods import coop, selectors
from attrlens.tensors import has_bfloat16

seeds = st.integers(0, 10**6)


def problem(seed, classes=4, shots=6, size=16, pool=30, noise=0.7):
    torch.manual_seed(seed)
    y = torch.arange(classes * shots) % classes
    X = F.normalize(torch.randn(classes, size)[y] + noise * torch.randn(len(y), size), dim=1)
    return X, y, F.normalize(torch.randn(pool, size), dim=1).to(X)


METHODS = {
    "pursuit": attrlens.Pursuit,
    "mean": MeanSelector,
    "probe": lambda words: ProbeSelector(words, "all", "weighted", steps=200),
    "linear probe": lambda words: attrlens.LinearProbe(),
    "WiSE-FT": lambda words: attrlens.WiSEFT(Scorer(10 * words[:4]), rate=0.1, mix=0.9),
    "Tip-Adapter": lambda words: attrlens.TipAdapter(Scorer(words[:4])),
    "Tip-Adapter-F": lambda words: attrlens.TipAdapter(Scorer(words[:4]), epochs=5),
    "GDA": lambda words: attrlens.GDA(Scorer(words[:4]), alpha=1),
}


@pytest.mark.parametrize("make", METHODS.values(), ids=METHODS)
def test_every_method_is_a_scikit_learn_classifier(make):
    X, y, words = problem(0, shots=9, pool=200, noise=0.3)
    method, labels = make(words), np.array(list("abcd"))[y]
    with pytest.raises(NotFittedError):
        method.predict(X)
    assert cross_val_score(method, X.double().numpy(), labels, cv=3).min() > 0.8
    with torch.no_grad():
        fitted = clone(method).fit(X, labels)
    assert (pickle.loads(pickle.dumps(fitted)).predict(X) == labels).mean() > 0.9
    assert not hasattr(clone(fitted), "coef_")


def test_grid_search_chooses_the_budget():
    X, y, words = problem(1, shots=9, noise=0.3)
    search = GridSearchCV(MeanSelector(words), {"k": [30, 2]}, cv=3).fit(X, y)
    assert search.best_params_ == {"k": 2}  # with the whole pool, all classes tie


def test_a_list_of_words_is_embedded_without_the_class_names(make_folder, words):
    examples = attrlens.load_examples(make_folder("train"))
    fitted = attrlens.Pursuit([*words, "a frog"], k=2).fit(examples.X, examples.table["label"])
    assert fitted.pool_.words == words
    assert attrlens.classify(fitted.classifier(), make_folder("test", split="test")).accuracy > 80


def test_bad_input_names_its_cause():
    X, y, words = problem(0)
    for rows, labels, cause in [
        (X[:, :8], y, "8 columns"),
        (X * torch.nan, y, "NaN"),
        (X, y[1:], "one label for each row"),
        (X, 0 * y, "two classes"),
    ]:
        with pytest.raises(AttrlensError, match=cause):
            MeanSelector(words).fit(rows, labels)


def test_equations_1_and_2_by_hand():
    X, words = torch.eye(2), torch.tensor([[1.0, 0.0], [0.8, 0.6], [-0.6, 0.8]])
    fitted = MeanSelector(Pool(list("abc"), words), k=2).fit(X, [0, 1])
    assert np.allclose(fitted.ranking_, [[100, 80, -60], [0, 60, 80]])
    expected = {
        (2, "equal"): [0.9, 0.1],
        (2, "weighted"): [82, 0],
        ("all", "weighted"): [200 / 3, 0],
        ("all", "equal"): [0.4, 0.4],
    }
    for budget, scores in expected.items():
        assert fitted.keep(*budget).scores(X)[0].tolist() == pytest.approx(scores, abs=1e-4)
    assert fitted.keep("positive").words_ == fitted.words_ == [["a", "b"], ["c", "b"]]


@given(seeds)
def test_a_selector_does_not_depend_on_the_order_of_images_or_words(seed):
    X, y, words = problem(seed)
    one, other = (
        MeanSelector(words).fit(X, y),
        MeanSelector(words.flip(0)).fit(X.flip(0), y.flip(0)),
    )
    assert torch.allclose(one.scores(X), other.scores(X), atol=1e-5)


def test_the_probe_is_the_same_when_it_saves_memory(monkeypatch):
    X, y, words = problem(0)
    whole = ProbeSelector(words, steps=15).fit(X[1:], y[1:]).ranking_
    monkeypatch.setattr(selectors, "_KEPT_FEATURES", 0)
    monkeypatch.setattr(selectors, "_CLASSES_AT_ONCE", 3)
    assert torch.allclose(
        ProbeSelector(words, steps=15).fit(X[1:], y[1:]).ranking_, whole, atol=1e-6
    )


def test_the_probe_stops_once_converged():
    X, y, words = problem(0)
    losses = ProbeSelector(words).fit(X, y).losses_
    assert len(losses) < 5000 and losses[-20:].mean() < 0.1 <= losses[-40:-20].mean()


def test_recentring_cancels_a_change_of_style_but_not_of_the_class_mix():
    X, words = torch.tensor([[1.0, 0], [-1, 0]]), torch.tensor([[1.0, 1], [-1, 0]])
    fitted = MeanSelector(Pool(["a", "b"], words), k=1).fit(X, [0, 1])
    moved = fitted.recentred(X[[0, 0, 0, 1]] + torch.tensor([0, 5.0]))
    assert moved.intercept_.tolist() == pytest.approx([-5, 0], abs=1e-5)
    assert not fitted.intercept_.any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_coop_learns_in_either_precision(dtype, make_folder, monkeypatch):
    if dtype == torch.bfloat16 and not has_bfloat16():
        pytest.skip("this CPU never computes in bfloat16")
    monkeypatch.setattr(coop, "reduced_dtype", lambda device: dtype)
    train = attrlens.load_examples(make_folder("train", {"a": "wolf", "b": "fox", "c": "dog"}))
    names = ["fox", "dog", "wolf"]  # wrong on purpose, so that there is something to learn
    early, late = (
        F.cross_entropy(
            attrlens.CoOp(names, epochs=n).fit(train.X, train.y).scores(train.X).cpu(),
            torch.tensor(train.y),
        )
        for n in (1, 50)
    )
    assert late < early / 4


def test_a_class_name_leaves_the_pool_and_a_class_number_does_not():
    X, words = np.random.default_rng(0).normal(size=(4, 1024)), ["4 legs", "tiger stripes", "red"]
    numbered = attrlens.MeanSelector(words, k=1).fit(X, [4, 4, 5, 5])
    named = attrlens.MeanSelector(words, k=1).fit(X, ["tiger", "tiger", "owl", "owl"])
    assert numbered.pool_.words == words and named.pool_.words == ["4 legs", "red"]
