"""The fast paths against stock open_clip, with the real weights."""

import os
import subprocess
import sys

import numpy as np
import open_clip
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from attrlens import AttrlensError, Encoder
from attrlens.benchmarks import encoding as stock
from attrlens.benchmarks.timing import Inputs
from attrlens.data.pools import load_pool
from attrlens.encoder._fast import convolutions, resnet, text
from attrlens.paths import STARTER
from attrlens.prompts import named


def cosines(a, b):
    return (a.cpu() * b.cpu()).sum(-1)


def test_the_model_is_the_one_that_open_clip_calls_rn50_quickgelu(encoder, empty_cache):
    model = open_clip.create_model("RN50-quickgelu", pretrained="openai").eval()
    expected = model.encode_text(open_clip.tokenize(["a striped cat"]), normalize=True)
    assert cosines(encoder.texts(["a striped cat"]), expected) > 0.9999


@pytest.mark.parametrize("backbone", ["RN50", "ViT-B/32"])
def test_images_equal_stock(backbone, photos, empty_cache):
    encoder = Encoder(backbone)
    assert (
        cosines(encoder.images(photos[:10]), stock.stock_images(encoder, photos[:10])).min()
        > 0.9999
    )


def test_the_unfused_path_equals_stock(photos, empty_cache, monkeypatch):
    monkeypatch.setattr(convolutions, "has_onednn", lambda: False)
    encoder = Encoder()
    assert (
        cosines(encoder.images(photos[:3]), stock.stock_images(encoder, photos[:3])).min() > 0.9999
    )


@pytest.mark.parametrize("pattern", ["emoji/photo", "emoji/test", "emoji/line", "patterns/test"])
def test_fast_precision_stays_close_on_photos_and_drawings(pattern, encoder):
    paths = sorted(map(str, (STARTER / pattern).glob("*/*")))
    paths = paths[:: len(paths) // 24]
    assert cosines(Encoder(precision="fast").images(paths), encoder.images(paths)).mean() > 0.998


@pytest.mark.parametrize("pattern", ["emoji/photo", "emoji/line"])
def test_a_fast_transformer_stays_close(pattern):
    paths = sorted(map(str, (STARTER / pattern).glob("*/*")))[:8]
    fast, exact = (Encoder("ViT-B/32", precision).images(paths) for precision in ("fast", "exact"))
    assert cosines(fast, exact).mean() > 0.997


def test_a_halftone_that_overflows_the_bytes_stays_close(encoder, photos, tmp_path):
    gray = np.array(Image.open(photos[0]).convert("L").resize((224, 224)))
    Image.fromarray(gray > np.tile([[32, 160], [224, 96]], (112, 112))).save(tmp_path / "dots.png")
    paths = [photos[1], str(tmp_path / "dots.png"), *photos[2:5]]
    assert cosines(Encoder(precision="fast").images(paths), encoder.images(paths)).min() > 0.99


def test_fast_heatmaps_stay_close(encoder, photos):
    fast, exact = (e.patches(photos[:3]).flatten(1) for e in (Encoder(precision="fast"), encoder))
    assert cosines(fast, exact).mean() > 0.998


def test_fast_is_float32_on_a_cpu_without_bfloat16(monkeypatch):
    monkeypatch.setattr("torch.cpu.get_capabilities", dict)
    assert Encoder(precision="fast", device="cpu").dtype == torch.float32


def test_fast_is_float32_when_onednn_is_told_not_to_use_bfloat16(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX512_CORE")
    assert Encoder(precision="fast", device="cpu").dtype == torch.float32


def test_texts_equal_stock(encoder, empty_cache):
    words = load_pool()[::400]
    texts = [*words, *(named(n, w) for n in ("cat", "hot dog") for w in words[:8])]
    texts += ["!!! token zero !", "red", "red", "Red", "", "é 猫", "a " * 75, "x <end_of_text> y"]
    assert cosines(encoder.texts(texts), stock.stock_texts(encoder, texts)).min() > 0.9999


def test_a_text_tower_that_cannot_be_packed_gives_the_same(encoder, empty_cache, monkeypatch):
    monkeypatch.setattr("attrlens.encoder.encoder.can_pack", lambda model: False)
    assert (
        cosines(encoder.texts(["red", "a b"]), stock.stock_texts(encoder, ["red", "a b"])).min()
        > 0.9999
    )


@given(st.lists(st.lists(st.integers(0, 3), max_size=60), min_size=1, max_size=30))
def test_each_end_mark_sees_exactly_its_own_text(bodies):
    texts = [[8, *body, 9] for body in bodies]
    packed = text.pack(texts, torch.device("cpu"))
    for tokens, end in zip(texts, packed.ends.tolist(), strict=True):
        row, column = divmod(end, packed.tokens.shape[1])
        seen = packed.visible[row, 0, column]
        assert packed.tokens[row][seen].tolist() == tokens
        assert packed.positions[row][seen].tolist() == list(range(len(tokens)))


def test_a_long_prompt_is_quoted_and_never_cut(encoder):
    with pytest.raises(AttrlensError, match=r"78 tokens.*stripe stripe"):
        encoder.texts(["stripe " * 76])


@pytest.mark.parametrize(("precision", "rounding"), [("exact", 1e-5), ("fast", 5e-3)])
def test_batch_size_and_order_do_not_matter(precision, rounding, photos, tmp_path, monkeypatch):
    encoder = Encoder(precision=precision)
    together = encoder.images(photos[:9])
    monkeypatch.setenv("ATTRLENS_CACHE", str(tmp_path))
    apart = torch.cat([encoder.images([path]) for path in reversed(photos[:9])]).flip(0)
    assert torch.allclose(together, apart, atol=rounding)


def test_patches_are_the_projections_of_the_stock_feature_map(encoder):
    visual, pixels = encoder.model.visual, torch.randn(1, 3, 96, 96).to(encoder.device)
    cells = visual.layer4(visual.layer3(visual.layer2(visual.layer1(visual.stem(pixels)))))
    expected = visual.attnpool.c_proj(visual.attnpool.v_proj(cells.flatten(2).mT))
    ours = resnet.FastResNet(visual, torch.float32).patches(pixels)
    assert F.cosine_similarity(ours, expected, dim=-1).min() > 0.9999


@pytest.mark.parametrize("backbone", ["RN50", "ViT-B/32"])
def test_a_heatmap_is_hotter_on_the_side_that_holds_the_object(backbone, photos, tmp_path):
    scene, encoder = Image.new("RGB", (448, 224)), Encoder(backbone)
    for left, name in ((0, "panda"), (224, "penguin")):
        scene.paste(Image.open(next(p for p in photos if name in p)).resize((224, 224)), (left, 0))
    scene.save(tmp_path / "scene.png")
    panda, penguin = encoder.texts(["panda", "penguin"]).cpu()
    heat = encoder.patches([str(tmp_path / "scene.png")])[0] @ (panda - penguin)
    assert heat[:, :7].mean() > heat[:, 7:].mean()


def test_coop_has_the_gradient_of_the_padded_step(encoder):
    (row,) = stock.coop_step(Inputs([], small=True))
    assert row.agreement > 0.9999


def test_missing_weights_are_an_error_and_never_random(photos, tmp_path, empty_cache):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "no-weights")}
    command = [sys.executable, "-m", "attrlens", "embed", photos[0], "-o", tmp_path / "x.npy"]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert done.returncode == 1 and "Could not download the weights" in done.stderr
    assert "Traceback" not in done.stderr and not (tmp_path / "x.npy").exists()


def test_a_command_that_loads_the_model_ends_quietly(photos, tmp_path, empty_cache):
    command = [sys.executable, "-m", "attrlens", "embed", photos[0], "-o", tmp_path / "x.npy"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "leaked" not in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="torchrun is for Linux")
def test_torchrun_splits_the_work_into_one_cache(make_folder, tmp_path, empty_cache, encoder):
    folder = make_folder("train")
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
    ]
    command += ["127.0.0.1", "-m", "attrlens", "embed", folder, "-o", tmp_path / "all.npy"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
    paths = sorted(map(str, folder.glob("*/*")))
    shares = [int(part.split()[-1]) for part in done.stdout.split(" images are embedded")[:2]]
    assert sorted(shares) == [len(paths) // 2, len(paths) - len(paths) // 2]
    saved = torch.from_numpy(np.load(tmp_path / "all.npy"))
    assert cosines(saved, stock.stock_images(encoder, paths)).min() > 0.9999
