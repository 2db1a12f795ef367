"""The GPU against the CPU. Where there is no GPU, ``test_mock_gpu.py`` runs these on a mock."""

import pytest
import torch.nn.functional as F

import attrlens
from attrlens import Encoder, Pool, Scorer
from attrlens.benchmarks.scale import synthetic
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


def names(pool):
    return Scorer(100 * pool.vectors[:20])


METHODS = {
    "pursuit": attrlens.Pursuit,
    "mean": attrlens.MeanSelector,
    "probe": lambda pool: attrlens.ProbeSelector(pool, steps=200),
    "correction": lambda pool: attrlens.WordCorrection(pool, names(pool)),
    "linear probe": lambda pool: attrlens.LinearProbe(),
    "WiSE-FT": lambda pool: attrlens.WiSEFT(names(pool), 1e-3, steps=20),
    "Tip-Adapter-F": lambda pool: attrlens.TipAdapter(names(pool), 20, epochs=1),
    "GDA": lambda pool: attrlens.GDA(names(pool), 1),
}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_classifiers_agree(method):
    X, y, pool = synthetic(2000, 20, 500)
    cpu, gpu = (method(p).fit(X, y) for p in (Pool(pool.words, pool.vectors.cpu()), pool))
    assert gpu.coef_.device.type == default_device().type
    assert gpu.score(X, y) == pytest.approx(cpu.score(X, y), abs=0.02)


def test_shifts_agree():
    X, _, pool = synthetic(400, 20, 50)
    cpu, gpu = (
        attrlens.shift(*X.chunk(2), p).sort_values("attribute")
        for p in (Pool(pool.words, pool.vectors.cpu()), pool)
    )
    assert gpu["low"].tolist() == pytest.approx(cpu["low"].tolist(), abs=1e-3)


def test_coop_agrees(encoder, photos, monkeypatch):
    coop, task = attrlens.CoOp(["fox", "owl"], epochs=3), (encoder.images(photos[:4]), [0, 1, 0, 1])
    gpu = coop.fit(*task).coef_.cpu()
    monkeypatch.setattr("attrlens.methods.coop.Encoder", lambda name: Encoder(name, device="cpu"))
    assert F.cosine_similarity(coop.fit(*task).coef_, gpu).min() > 0.99


def test_a_shortcut_is_ignored_and_a_report_is_made_on_the_gpu(make_folder, words):
    train, test = make_folder("train"), make_folder("test", split="test")
    model = attrlens.select(train, words, ignore="a watermark", validate=False)
    assert attrlens.classify(model, test).accuracy > 80
    assert attrlens.report(train, test, pool=words, heatmaps=1).accuracy["accuracy"].max() > 80


def test_a_classifier_is_made_and_used_on_the_gpu(make_folder, words):
    train, test = make_folder("train"), make_folder("test", split="test")
    model = attrlens.select(train, words, unlabelled=test)
    predictions = attrlens.classify(model, test)
    assert predictions.accuracy > 80
    path, predicted = predictions.table.loc[0, ["path", "predicted"]]
    assert attrlens.explain(model, path).predicted == predicted
    assert (
        model.swap("frog", *model.table()["attribute"][:1], "wet")
        .scorer(Encoder())
        .bias.isfinite()
        .all()
    )
