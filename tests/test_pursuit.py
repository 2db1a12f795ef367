"""The pursuit selector and the search under it."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from test_methods import problem, seeds

from attrlens import AttrlensError, FixedWords, MeanSelector, Pool, Pursuit, Scorer, WordCorrection
from attrlens.methods.bound import Bound
from attrlens.methods.greedy import ForwardSelection


@given(seeds)
def test_each_step_takes_the_word_that_plain_least_squares_prefers(seed):
    x, _, words = problem(seed)
    slots, chosen = ForwardSelection(words, torch.arange(30)[None], 3), []
    for _ in range(3):
        slots.step(x[:1])
        errors = {}
        for j in set(range(30)) - set(chosen):
            weights, error, *_ = np.linalg.lstsq(words[[*chosen, j]].T, x[0])
            if weights[-1] > 0:
                errors[j] = error[0]
        chosen.append(slots.index[0, -1].item())
        assert errors[chosen[-1]] < min(errors.values()) + 2e-3


def test_the_bound_is_its_formula_and_lies_above_the_sampled_loss():
    torch.manual_seed(0)
    means, matrix, bias = torch.randn(3, 5), torch.randn(3, 5) / 2, torch.randn(3)
    bound = Bound(means, variance=torch.ones(3))
    ours = F.cross_entropy(bound.logits(matrix, bias), torch.arange(3), reduction="none")
    bias = bias + bound.midpoint(matrix)
    for c in range(3):
        gaps = matrix - matrix[c]
        assert torch.isclose(
            ours[c],
            (gaps @ means[c] + bias - bias[c] + gaps.square().sum(1) / 2).logsumexp(0),
            atol=1e-5,
        )
        samples = (means[c] + torch.randn(20000, 5)) @ matrix.T + bias
        assert F.cross_entropy(samples, torch.full((20000,), c)) < ours[c]


@settings(max_examples=20)
@given(
    seeds,
    st.integers(2, 5),
    st.integers(1, 4),
    st.integers(1, 6),
    st.sampled_from([0, 0.25, 1]),
    st.sampled_from([0, 0.7]),
)
def test_any_small_problem_gets_up_to_k_different_words_with_positive_weights(
    seed, classes, shots, k, truth, noise
):
    x, y, words = problem(seed, classes, shots, pool=6, noise=noise)
    fitted = Pursuit(words, k, truth).fit(x, y)
    for own, weights in zip(fitted.words_, fitted.weight_, strict=True):
        assert (k if truth == 0 else 1) <= len(own) == (weights > 0).sum() <= k
    assert (fitted.weight_ >= 0).all() and fitted.scores(x).isfinite().all()


def test_classes_with_the_same_images_give_no_nan():
    x, y, words = problem(0)
    assert Pursuit(words).fit(x[:1].expand(24, -1), y).scores(x).isfinite().all()


@pytest.fixture(scope="module")
def crowded():
    """Words that share a large common part and come in near-copies, as CLIP's do."""
    x, y, words = problem(0, classes=20, shots=40, size=64, pool=100, noise=1.5)
    words = F.normalize(words.repeat(5, 1) + 0.02 * torch.randn(500, 64) + 0.2, dim=1)
    return x[:400], y[:400], words, x[400:], y[400:]


def test_pursuit_beats_ranking_one_by_one(crowded):
    x, y, words, *test = crowded
    ours, paper = (s.fit(x, y).score(*test) for s in (Pursuit(words, truth=0), MeanSelector(words)))
    assert ours > paper + 0.15


def test_a_large_class_does_not_swallow_small_ones():
    recall = []
    for seed in range(8):
        x, y, words = problem(seed, classes=3, shots=200, size=64, pool=200, noise=1.5)
        place = F.one_hot(y).cumsum(0).gather(1, y[:, None])[:, 0]
        train = place <= torch.tensor([64, 2, 2])[y]
        small = ~train & (y > 0)
        recall.append(Pursuit(words, truth=0).fit(x[train], y[train]).score(x[small], y[small]))
    assert np.mean(recall) > 0.82  # 0.74 if every class is given the same variance


def test_fixed_words_are_kept_and_weighted_as_pursuit_weights_them(crowded):
    x, y, words, *test = crowded
    pool = Pool([f"w{j}" for j in range(len(words))], words)
    chosen = Pursuit(pool, truth=0).fit(x, y)
    assert FixedWords(pool, chosen.words_).fit(x, y).score(*test) == pytest.approx(
        chosen.score(*test), abs=0.02
    )
    uneven = [own[: 1 + c % 5] for c, own in enumerate(chosen.words_)]
    assert list(map(set, FixedWords(pool, uneven).fit(x, y).words_)) == list(map(set, uneven))
    with pytest.raises(AttrlensError, match="lacks 'other'"):
        FixedWords(pool, [["other"]] * 20).fit(x, y)


def test_a_correction_that_is_made_of_words_is_found_again():
    x, y, words = problem(1, classes=6, shots=30, size=128, pool=40)
    correction = Scorer(3 * words[:6] + words[6:12], torch.randn(6))
    found = WordCorrection(words, correction, k=2).fit(x, y)
    assert found.index_.tolist() == [[c, c + 6] for c in range(6)]
    assert torch.allclose(found.scores(x).softmax(1), correction(x).softmax(1), atol=0.01)
