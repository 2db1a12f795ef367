"""The GPU against the CPU. Where there is no GPU, ``test_mock_gpu.py`` runs these on a mock."""

import pytest
import torch
import torch.nn.functional as F

import attrlens
from attrlens import Encoder
from attrlens.benchmarks.scale import synthetic
from attrlens.encoder.coop import fit_coop
from attrlens.methods import fewshot
from attrlens.methods.correction import in_words
from attrlens.methods.pursuit import pursuit
from attrlens.methods.scoring import Scorer, evaluate
from attrlens.methods.selection import fit_probe, mean_weights, top_k
from attrlens.methods.shift import attribute_shift
from attrlens.tensors import default_device

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("backbone", ["RN50", "ViT-B/32"])
@pytest.mark.parametrize(("precision", "least"), [("exact", 0.9999), ("fast", 0.998)])
def test_embeddings_agree(backbone, precision, least, photos, words, tmp_path, monkeypatch):
    results = []
    for name, device, own in (("cpu", "cpu", "exact"), ("gpu", None, precision)):
        monkeypatch.setenv("ATTRLENS_CACHE", str(tmp_path / name))
        encoder = Encoder(backbone, own, device)
        patches = encoder.patches(photos[:1]).flatten(0, 2)
        results.append((encoder.images(photos), encoder.texts(words).cpu(), patches))
    for cpu, gpu in zip(*results, strict=True):
        assert (cpu * gpu).sum(1).mean() > least


METHODS = {
    "pursuit": lambda x, y, w: pursuit(x, y, w).scorer(w),
    "mean": lambda x, y, w: top_k(mean_weights(x, y, w)).scorer(w),
    "probe": lambda x, y, w: top_k(fit_probe(x, y, w, steps=200).weights).scorer(w),
    "in words": lambda x, y, w: in_words(fewshot.gda(x.to(w), y), x, y, w).scorer(w),
    "linear probe": lambda x, y, w: fewshot.linear_probe(x.to(w), y),
    "WiSE-FT": lambda x, y, w: fewshot.wise_ft(x, y, Scorer(100 * w[:20]), steps=20),
}


@pytest.mark.parametrize("fit", METHODS.values(), ids=METHODS)
def test_classifiers_agree(fit):
    images, targets, words = synthetic(2000, 20, 500)
    cpu, gpu = (fit(images, targets, w) for w in (words.cpu(), words))
    assert gpu.matrix.device.type == default_device().type
    assert torch.isclose(*(evaluate(s, images, targets).mean() for s in (cpu, gpu)), atol=0.02)


def test_shifts_agree():
    images, _, words = synthetic(400, 20, 50)
    cpu, gpu = (
        attribute_shift(*images.chunk(2), w, range(50)).sort_values("attribute")
        for w in (words.cpu(), words)
    )
    assert gpu["low"].tolist() == pytest.approx(cpu["low"].tolist(), abs=1e-3)


def test_coop_agrees(encoder, photos):
    task = (["fox", "owl"], encoder.images(photos[:4]), torch.tensor([0, 1, 0, 1]), 3)
    cpu, gpu = (fit_coop(e, *task).matrix.cpu() for e in (Encoder(device="cpu"), encoder))
    assert F.cosine_similarity(cpu, gpu).min() > 0.99


def test_a_classifier_is_made_and_used_on_the_gpu(make_folder, words):
    train, test = make_folder("train"), make_folder("test", split="test")
    model = attrlens.select(train, words, unlabelled=test)
    predictions = attrlens.classify(model, test)
    assert predictions.accuracy > 80
    path, predicted = predictions.table.loc[0, ["path", "predicted"]]
    assert attrlens.explain(model, path).predicted == predicted
