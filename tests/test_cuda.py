"""The GPU against the CPU."""

import pytest
import torch

from attrlens import Encoder
from attrlens.benchmarks.scale import synthetic
from attrlens.methods.pursuit import pursuit
from attrlens.methods.scoring import evaluate
from attrlens.methods.selection import fit_probe, mean_weights, top_k

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("backbone", ["RN50", "ViT-B/32"])
@pytest.mark.parametrize(("precision", "least"), [("exact", 0.9999), ("fast", 0.998)])
def test_embeddings_agree(backbone, precision, least, photos, words, tmp_path, monkeypatch):
    results = []
    for device, own in (("cpu", "exact"), ("cuda", precision)):
        monkeypatch.setenv("ATTRLENS_CACHE", str(tmp_path / device))
        encoder = Encoder(backbone, own, device)
        results.append((encoder.images(photos), encoder.texts(words).cpu()))
    for cpu, gpu in zip(*results, strict=True):
        assert (cpu * gpu).sum(1).mean() > least


@pytest.mark.parametrize(
    "select",
    [
        pursuit,
        lambda *a: top_k(mean_weights(*a)),
        lambda *a: top_k(fit_probe(*a, steps=200).weights),
    ],
)
def test_selectors_agree(select):
    images, targets, words = synthetic(2000, 20, 500)
    scorers = [select(images, targets, w).scorer(w) for w in (words.cpu(), words.cuda())]
    assert scorers[1].matrix.is_cuda
    assert torch.isclose(*(evaluate(s, images, targets).mean() for s in scorers), atol=0.02)
