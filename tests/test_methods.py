"""The maths, against cases worked by hand and plain reference code."""

import itertools

import numpy as np
import pytest
import scipy.stats
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score

from attrlens.methods import fewshot, selection
from attrlens.methods.information import mutual_information, quantile_bins
from attrlens.methods.intervals import Estimate, Outcome
from attrlens.methods.localization import in_boxes, peak, region
from attrlens.methods.recentring import recentred
from attrlens.methods.scoring import Scorer, attribute_scores, credit, evaluate
from attrlens.methods.selection import fit_probe, mean_weights, top_k
from attrlens.methods.shift import attribute_shift

seeds = st.integers(0, 10**6)


def problem(seed, classes=4, shots=6, size=16, pool=30, noise=0.7):
    torch.manual_seed(seed)
    y = torch.arange(classes * shots) % classes
    x = F.normalize(torch.randn(classes, size)[y] + noise * torch.randn(len(y), size), dim=1)
    return x, y, F.normalize(torch.randn(pool, size), dim=1)


def test_equations_1_and_2_by_hand():
    x, words = torch.eye(2), torch.tensor([[1.0, 0.0], [0.8, 0.6], [0.0, 1.0]])
    weights = mean_weights(x, torch.tensor([0, 1]), words)
    assert torch.allclose(weights, torch.tensor([[100.0, 80, 0], [0, 60, 100]]))
    expected = {"equal": [0.9, 0.4], "weighted": [82, 24], "normalised": [164 / 180, 48 / 160]}
    for votes, scores in expected.items():
        assert top_k(weights, 2, votes).scorer(words)(x)[0].tolist() == pytest.approx(scores)


def test_uncapped_keeps_the_positive_weights():
    chosen = top_k(torch.tensor([[3.0, -1, 1], [-2, 5, -1]]), None)
    assert chosen.words("abc") == [["a", "c"], ["b"]]
    assert chosen.weight.tolist() == [[0.5, 0.5], [1, 0]]


@given(seeds, st.integers(1, 30))
def test_mean_selection_equals_the_plain_loop(seed, k):
    x, y, words = problem(seed)
    scores = 100 * x @ words.T
    plain = [
        scores[:, scores[y == c].mean(0).argsort(descending=True)[:k]].mean(1) / 100
        for c in range(4)
    ]
    ours = top_k(mean_weights(x, y, words), k).scorer(words)(x)
    assert torch.allclose(ours, torch.stack(plain, 1), atol=1e-5)


@pytest.mark.parametrize("kept", [0, 2**27])
def test_the_probe_equals_a_plain_adamw_loop(kept, monkeypatch):
    monkeypatch.setattr(selection, "_KEPT_FEATURES", kept)
    monkeypatch.setattr(selection, "_CLASSES_AT_ONCE", 3)
    x, y, words = problem(0)
    y[0] = 1  # with equal classes the first gradient of the bias is rounding noise
    layer = torch.nn.Linear(30, 4)
    torch.nn.init.zeros_(layer.weight), torch.nn.init.zeros_(layer.bias)
    optimiser = torch.optim.AdamW(layer.parameters(), lr=1e-4, weight_decay=0.01)
    for _ in range(15):
        optimiser.zero_grad()
        F.cross_entropy(layer(attribute_scores(x, words)), y).backward()
        optimiser.step()
    assert torch.allclose(
        fit_probe(x, y, words, steps=15).scorer(words)(x),
        layer(attribute_scores(x, words)),
        atol=1e-3,
    )


def test_a_probe_that_ends_in_a_spike_returns_its_best_stretch(monkeypatch):
    x, y, words = problem(0, noise=3)
    calm, step = fit_probe(x, y, words, steps=40), torch.optim.AdamW.step

    def upset(optimiser):
        step(optimiser)
        if next(counter) == 45:
            optimiser.param_groups[0]["params"][0].neg_()

    counter = itertools.count()
    monkeypatch.setattr(torch.optim.AdamW, "step", upset)
    spiked = fit_probe(x, y, words, steps=60)
    assert spiked.losses[40:].mean() > spiked.losses[20:40].mean()
    assert torch.equal(spiked.weights, calm.weights)


def test_the_probe_stops_once_converged():
    losses = fit_probe(*problem(0)).losses
    assert len(losses) < 5000 and losses[-20:].mean() < 0.1 <= losses[-40:-20].mean()


@given(st.lists(st.integers(0, 2), min_size=2, max_size=5), st.integers(1, 3))
def test_credit_is_the_average_over_all_ways_to_break_ties(scores, top):
    orders = list(itertools.permutations(range(len(scores))))
    wins = sum(0 in sorted(order, key=lambda c: -scores[c])[:top] for order in orders)
    assert credit(torch.tensor([scores]).float(), torch.tensor([0]), top).item() == pytest.approx(
        wins / len(orders)
    )


def test_scoring_among_some_classes():
    x, y, scorer = torch.tensor([[3.0, 2, 1]]), torch.tensor([1]), Scorer(torch.eye(3))
    assert evaluate(scorer, x, y).item() == 0 and evaluate(scorer, x, y, among=[1, 2]).item() == 1


def test_recentring_cancels_a_change_of_style_but_not_of_the_class_mix():
    x, y, words = (
        torch.tensor([[1.0, 0], [-1, 0]]),
        torch.tensor([0, 1]),
        torch.tensor([[1.0, 1], [-1, 0]]),
    )
    chosen = top_k(mean_weights(x, y, words), 1)
    moved = x[[0, 0, 0, 1]] + torch.tensor([0, 5.0])
    assert recentred(chosen, words, x, y, moved).bias.tolist() == pytest.approx([-5, 0], abs=1e-5)


def test_the_linear_probe_equals_scikit_learn():
    x, y, _ = problem(2)
    expected = LogisticRegression(C=10, tol=1e-8, max_iter=2000).fit(x, y).predict_proba(x)
    assert np.allclose(fewshot.linear_probe(x, y, penalty=0.1)(x).softmax(1), expected, atol=5e-3)


def test_gda_and_tip_adapter_equal_their_formulas():
    x, y, words = problem(3)
    means = torch.stack([x[y == c].mean(0) for c in range(4)])
    covariance = (x - means[y]).T.cov()
    precision = 16 * torch.linalg.inv(23 * covariance + covariance.trace() * torch.eye(16))
    expected = x @ precision @ means.T - (means @ precision * means).sum(1) / 2
    assert torch.allclose(fewshot.gda(x, y)(x), expected, atol=1e-3)
    votes = torch.exp(-3 * (1 - words @ x.T)) @ F.one_hot(y).float()
    assert torch.allclose(
        fewshot.TipAdapter(x, y, Scorer(means), 2, 3)(words), words @ means.T + 2 * votes, atol=1e-5
    )


def test_wise_ft_starts_at_zero_shot_and_improves_on_it():
    x, y, words = problem(4)
    start = Scorer(100 * words[:4])
    assert torch.allclose(fewshot.wise_ft(x, y, start, rate=0).matrix, start.matrix)
    assert (
        evaluate(fewshot.wise_ft(x, y, start, rate=0.05), x, y).mean()
        > evaluate(start, x, y).mean()
    )


@given(st.lists(st.integers(2, 9), min_size=2, max_size=5), seeds)
def test_folds_hold_each_image_out_once_and_leave_every_class(sizes, seed):
    y = torch.repeat_interleave(torch.tensor(sizes))
    held = list(fewshot.folds(y, seed))
    assert (torch.stack(held).sum(0) == 1).all()
    assert all(len(y[~mask].unique()) == len(sizes) for mask in held)


def test_tuning_scores_only_held_out_shots():
    x, y, _ = problem(5, noise=0.1)

    def fit(fx, fy):
        assert len(fx) < len(x)
        return lambda sign: fewshot.added(Scorer(torch.zeros(4, 16)), fewshot.gda(fx, fy), sign)

    assert fewshot.tune(fit, [-1, 1], x, y, fewshot.folds(y)) == 1
    assert fewshot.tune(fit, [-1, 1], x[:4], y[:4], fewshot.folds(y[:4])) == -1  # one shot


@given(seeds, st.integers(2, 6))
def test_mutual_information_equals_scikit_learn(seed, bins):
    x, _, _ = problem(seed, size=4)
    binned = quantile_bins(x, bins).T
    assert np.allclose(
        mutual_information(x, bins),
        [[mutual_info_score(a, b) for b in binned] for a in binned],
        atol=1e-5,
    )


@given(seeds)
def test_shift_equals_welchs_test(seed):
    x, _, words = problem(seed)
    table = attribute_shift(x[:9], x[9:], words, range(30))
    scores = attribute_scores(x, words).double().numpy()[:, table["attribute"]]
    welch = scipy.stats.ttest_ind(scores[9:], scores[:9], equal_var=False)
    assert np.allclose(table[["low", "high"]].T, welch.confidence_interval(), atol=1e-2)
    assert (table["significant"] == (welch.pvalue < 0.05 / 30)).all()
    assert table["change"].is_monotonic_decreasing


def test_an_interval_over_repeats_is_students():
    figures = [1.0, 2.0, 4.0, 7.0]
    expected = scipy.stats.ttest_1samp(figures, 0).confidence_interval()
    assert Outcome.of_repeats(figures).estimate() == pytest.approx((3.5, *expected))
    assert Estimate(5, 2, 8).minus(Estimate(1, -3, 5)) == (4, -1, 9)


def test_intervals_cover_the_truth_when_images_and_draws_both_vary():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        chance = 0.5 + rng.uniform(-0.3, 0.3, 200) + rng.normal(0, 0.03, (3, 1))
        _, low, high = Outcome.of_hits(rng.random((3, 200)) < chance).estimate()
        covered += low < 50 < high
    assert 0.93 < covered / 400 < 1


def test_pairing_narrows_an_interval_but_agreement_is_not_certainty():
    one = Outcome.of_hits(np.arange(100) % 2)
    assert 0 < (one - one).estimate().high < (one.estimate().high - 50) / 4


def test_pointing_by_hand():
    heat = torch.zeros(4, 4)
    heat[0, 3] = 1
    assert peak(heat) == (0.875, 0.125)
    assert in_boxes(peak(heat), np.array([[0, 0, 0.1, 0.1], [0.8, 0, 1, 0.2]]))
    assert not in_boxes(peak(heat), np.array([[0, 0.8, 0.2, 1]]))
    assert region(heat[..., None], np.array([0.5, 0, 1, 0.25])).item() == 0.5
