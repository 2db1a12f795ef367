"""Outcomes and their intervals, against cases worked by hand and SciPy."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from attrlens import AttrlensError, Examples, Scorer, accuracy, average, evaluate, gap, lift
from attrlens.data.imageset import ImageSet
from attrlens.evaluation import credit
from attrlens.prompts import with_names


def examples(rows, y, among=None):
    table = pd.DataFrame({"path": [f"{n}.png" for n in range(len(y))], "group": range(len(y))})
    return Examples(
        torch.tensor(rows),
        np.array(y),
        dict(zip("abc", "ABC", strict=True)),
        ImageSet("toy", table, among=among),
    )


def outcomes(marks, **columns):
    return pd.DataFrame({"data": "toy", "image": range(len(marks)), "correct": marks, **columns})


def ends(table):
    return table.loc[0, ["low", "high"]].tolist()


@given(st.lists(st.integers(0, 2), min_size=2, max_size=5), st.integers(1, 3))
def test_credit_is_the_average_over_all_ways_to_break_ties(scores, top):
    orders = list(itertools.permutations(range(len(scores))))
    wins = sum(0 in sorted(order, key=lambda c: -scores[c])[:top] for order in orders)
    found = credit(torch.tensor([scores]).float(), torch.tensor([0]), top).item()
    assert found == pytest.approx(wins / len(orders))


def test_outcomes_by_hand():
    table = evaluate(Scorer(torch.eye(3)), examples([[3.0, 2, 1], [0, 5, 5], [0, 1, 4]], [1, 1, 2]))
    assert table["correct"].tolist() == [0, 0.5, 1] and table["margin"].tolist() == [1, 0, 3]
    assert table.loc[0, ["image", "label", "predicted"]].tolist() == ["0.png", "b", "a"]


def test_scoring_among_some_classes():
    test = examples([[3.0, 2, 1], [3.0, 2, 1]], [1, 0], among=("b", "c"))
    assert evaluate(Scorer(torch.eye(3)), test)["correct"].tolist() == [1, 0]


def test_a_score_that_is_not_a_number_is_never_right():
    with pytest.raises(AttrlensError, match=r"1\.png a score that is not a number"):
        evaluate(Scorer(torch.eye(3)), examples([[1.0, 0, 0], [np.nan, 0, 0]], [0, 0]))


@pytest.mark.parametrize("labels", [[0, 2], ["a", "c"]])
def test_any_scikit_learn_classifier_is_matched_by_its_classes(labels):
    test = examples([[1.0, 0, 0], [0, 1, 0], [0, 0, 1]], [0, 1, 2])
    fitted = LogisticRegression().fit(test.X[[0, 2]], labels)
    assert evaluate(fitted, test)["correct"].tolist() == [1, 0, 1]


def test_an_interval_over_repeats_is_students():
    figures = [1.0, 2.0, 4.0, 7.0]
    found = average(pd.DataFrame({"data": "toy", "x": figures}), "x")
    assert ends(found) == pytest.approx(scipy.stats.ttest_1samp(figures, 0).confidence_interval())


def test_groups_give_the_interval_of_a_cluster_bootstrap():
    rng = np.random.default_rng(0)
    marks = rng.random((300, 5)) < rng.random((300, 1))
    found = accuracy(outcomes(marks.ravel(), group=np.arange(1500) // 5))
    expected = scipy.stats.bootstrap((100 * marks.mean(1),), np.mean, rng=0).confidence_interval
    assert ends(found) == pytest.approx(expected, abs=0.15)
    assert np.ptp(ends(found)) > 1.4 * np.ptp(ends(accuracy(outcomes(marks.ravel()))))


def test_intervals_cover_the_truth_when_images_and_draws_both_vary():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        marks = rng.random((3, 200)) < 0.5 + rng.uniform(-0.3, 0.3, 200) + rng.normal(
            0, 0.03, (3, 1)
        )
        table = pd.concat(outcomes(own, group=range(200), draw=n) for n, own in enumerate(marks))
        low, high = ends(accuracy(table))
        covered += low < 50 < high
    assert 0.93 < covered / 300 < 1


def test_an_interval_stays_within_0_and_100_and_exact_chance_has_none():
    low, high = ends(accuracy(outcomes([1.0] * 10)))
    assert low < 90 and high == 100
    assert ends(accuracy(outcomes([0.25] * 10))) == [25, 25]


def test_a_gap_is_paired_by_image_and_agreement_is_not_certainty():
    one = outcomes(np.arange(100) % 2)
    found = gap(pd.concat([one.assign(m="a"), one[::-1].assign(m="b")]), "a", "b", by="m")
    assert found["value"][0] == 0 < found["high"][0] < (accuracy(one)["high"][0] - 50) / 4


def test_one_draw_is_compared_with_each_of_several():
    tables = [
        outcomes([1, 1], m="a", draw=0),
        outcomes([1, 0], m="b", draw=0),
        outcomes([0, 0], m="b", draw=1),
    ]
    assert gap(pd.concat(tables), "a", "b", by="m")["value"][0] == 75


def test_a_forgotten_key_is_an_error():
    table = pd.concat(outcomes([1, 0], m=m, k=k) for m in "ab" for k in (1, 2))
    with pytest.raises(AttrlensError, match="several outcomes"):
        accuracy(table, by="m")
    with pytest.raises(AttrlensError, match="several outcomes"):
        gap(table, "a", "b", by="m")
    assert gap(table, "a", "b", by="m", within="k")["k"].tolist() == [1, 2]


def test_lift_by_hand():
    true = pd.DataFrame({"eye": [1, 1, 1], "red": [1, 0, 0], "blue": [0, 1, 0]}, list("abc")) > 0
    found = lift([["eye", "red"], ["red"], ["eye"]], true)
    assert found[["true", "dealt", "lift"]].to_numpy().tolist() == [
        [100, 50, 50],
        [0, 50, -50],
        [100, 100, 0],
    ]


@pytest.mark.parametrize("words", [{"a": ["red"], "b": ["red"]}, ["red", "red"], [["red"]]])
def test_words_that_are_not_a_list_for_each_class_are_refused(words):
    with pytest.raises(AttrlensError, match="each of the 2 classes"):
        lift(words, pd.DataFrame({"red": [True, False]}, list("ab")))
    with pytest.raises(AttrlensError, match="each of the 2 classes"):
        with_names(["a", "b"], words)
