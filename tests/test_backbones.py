"""Every kind of backbone against stock open_clip, on tiny models saved to disk."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys

import huggingface_hub
import open_clip
import pytest
import tokenizers
import torch
from PIL import Image
from safetensors.torch import save_file

from attrlens import AttrlensError, AttrlensWarning, Encoder
from attrlens.benchmarks import peers
from attrlens.encoder._fast.transformer import fast_images, fast_texts
from attrlens.encoder.backbones import canonical
from attrlens.encoder.encoder import reduced_dtype
from attrlens.tensors import has_onednn

pytestmark = pytest.mark.usefixtures("empty_cache")

TEXT = {"context_length": 8, "width": 16, "heads": 2, "layers": 2}
VIT = {"image_size": 32, "patch_size": 8, "width": 16, "head_width": 8, "layers": 2}


def timm(name, pool, **options):
    tower = {"timm_model_name": name, "timm_pool": pool, "timm_proj": "linear"}
    return tower | {"image_size": 64, "timm_model_kwargs": options}


SMALL = {"img_size": 64, "embed_dim": 24, "depth": 2, "num_heads": 2}
TOWERS = {
    "vit": VIT,
    "averaged": VIT | {"pool_type": "avg", "final_ln_after_pool": True},
    "scaled": VIT | {"ls_init_value": 0.5},
    "resnet": {"image_size": 64, "layers": [1, 1, 1, 1], "width": 8},
    "siglip": timm("vit_base_patch16_siglip_224", "map", **SMALL),
    "eva": timm("eva02_tiny_patch14_224", "token", patch_size=16, **SMALL),
    "convnext": timm("convnext_atto", "", depths=[1, 1, 1, 1]),
}
SIGLIP_TEXT = TEXT | {"no_causal_mask": True, "pool_type": "last", "proj_bias": True}
SIGLIP_TEXT |= {"hf_tokenizer_name": "some/one", "tokenizer_kwargs": {"clean": "canonicalize"}}


def save(folder, vision=VIT, text=TEXT, seed=0, preprocess=None, **more):
    """Write a model with random weights, and return it with its stock transform."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {"embed_dim": 16, "vision_cfg": vision, "text_cfg": text, **more}
    content = {"model_cfg": config, "preprocess_cfg": preprocess or {}}
    (folder / "open_clip_config.json").write_text(json.dumps(content))
    torch.manual_seed(seed)
    model, _, transform = open_clip.create_model_and_transforms(
        f"local-dir:{folder}", load_weights=False
    )
    for name, values in model.named_parameters():
        if name.endswith("bias"):  # most start at zero, which would hide one that is left out
            torch.nn.init.normal_(values, std=0.1)
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    return model.eval().requires_grad_(False), transform


def assert_stock(encoder, model, transform, photo, tokens=None):
    tokens = open_clip.tokenize(["Red fox."], 8) if tokens is None else tokens
    image = model.encode_image(transform(Image.open(photo))[None], normalize=True)
    torch.testing.assert_close(encoder.images([photo]), image, atol=2e-3, rtol=0)
    text = model.encode_text(tokens, normalize=True)
    torch.testing.assert_close(encoder.texts(["Red fox."]).cpu(), text, atol=1e-4, rtol=0)
    assert encoder.logit_scale == pytest.approx(model.logit_scale.exp().item())


@pytest.fixture
def photo(photos, tmp_path):
    Image.open(photos[0]).resize((150, 101)).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


@pytest.mark.parametrize("vision", TOWERS.values(), ids=TOWERS)
def test_a_folder_equals_stock_and_gives_heatmaps(vision, tmp_path, photo, photos):
    stock = save(tmp_path / "model", vision)
    encoder = Encoder(f"local-dir:{tmp_path / 'model'}")
    assert_stock(encoder, *stock, photo)
    grids = encoder.patches([photo, photos[1]])
    assert grids.shape == (2, 14, 14, 16) and torch.allclose(grids.norm(dim=-1), torch.ones(()))


@pytest.mark.skipif(not has_onednn(), reason="the kernels are for x86")
@pytest.mark.parametrize("tower", ["vit", "siglip"])
@pytest.mark.parametrize("quick", [False, True])
def test_the_transformer_kernels_equal_the_stock_blocks(tower, quick, tmp_path):
    text = SIGLIP_TEXT | ({} if quick else {"act_kwargs": {"approximate": "tanh"}})
    model, _ = save(tmp_path, TOWERS[tower], text, custom_text=True, quick_gelu=quick)
    pixels, tokens = torch.randn(3, 3, *model.visual.image_size), torch.randint(99, (3, 8))
    expected = model.encode_image(pixels)
    torch.testing.assert_close(fast_images(model.visual, torch.float32)(pixels), expected)
    torch.testing.assert_close(fast_texts(model)(tokens), model.encode_text(tokens))
    reduced = fast_images(model.visual, reduced_dtype(torch.device("cpu")))(pixels)
    assert torch.cosine_similarity(reduced, expected).min() > 0.999


def test_the_peers_are_timed_on_the_same_embeddings(tmp_path, photos):
    for module in ("openvino", "onnxruntime", "onnxscript"):
        if not importlib.util.find_spec(module):
            pytest.skip("the peers are not installed")
    save(tmp_path / "model")
    rows = list(peers.compare(f"local-dir:{tmp_path / 'model'}", photos[:7]))
    exact = {row.peer: row.agreement for row in rows if row.work.endswith("exact")}
    assert len(exact) == 3 and min(exact.values()) > 0.9999
    assert all(row.agreement > 0.99 and row.peer_seconds > 0 for row in rows)


def test_a_cell_of_siglip_is_its_pools_projections_of_that_token(tmp_path, photo):
    model, transform = save(
        tmp_path / "model", TOWERS["siglip"], preprocess={"resize_mode": "squash"}
    )
    pool = model.visual.trunk.attn_pool
    tokens = model.visual.trunk.forward_features(transform(Image.open(photo))[None])[0]
    values = pool.proj(pool.kv(tokens).chunk(2, -1)[1])
    cells = model.visual.head(values + pool.mlp(pool.norm(values)))
    grid = Encoder(f"local-dir:{tmp_path / 'model'}").patches([photo])[0]
    corners = grid[[0, 0, -1, -1], [0, -1, 0, -1]]
    assert torch.cosine_similarity(corners, cells[[0, 3, 12, 15]]).min() > 0.9999


@pytest.mark.parametrize("mode", ["squash", "longest"])
def test_a_model_has_its_own_preprocessing(mode, tmp_path, photo):
    own = {"mean": [0.5] * 3, "std": [0.1] * 3, "interpolation": "bilinear", "resize_mode": mode}
    stock = save(tmp_path / "model", preprocess=own)
    assert_stock(Encoder(f"local-dir:{tmp_path / 'model'}"), *stock, photo)


def test_a_cached_hub_model_needs_no_network_and_has_its_own_tokenizer(
    tmp_path, photo, monkeypatch
):
    repository = tmp_path / "hub" / "models--some--one"
    folder = repository / "snapshots" / "abc"
    stock = save(folder, TOWERS["siglip"], SIGLIP_TEXT, custom_text=True, init_logit_scale=3.0)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("abc")
    vocabulary = {"?": 0, "end": 1, "red": 2, "fox": 3, "pad": 4}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.post_processor = tokenizers.processors.TemplateProcessing([{"seq": "A"}, {"ids": [1]}])
    words.truncation = tokenizers.Truncation(max_length=8)
    words.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"pad_token": "pad"}')
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    for backbone in ("hf-hub:some/one", f"local-dir:{folder}"):
        encoder = Encoder(backbone)
        assert_stock(encoder, *stock, photo, torch.tensor([[2, 3, 1, 4, 4, 4, 4, 4]]))
        assert encoder.fits("red " * 7) and not encoder.fits("red " * 8)
        with pytest.raises(AttrlensError, match=r"9 tokens.*at most 8"):
            encoder.texts(["red " * 8])


def test_cached_openai_weights_need_no_network(encoder, monkeypatch):
    encoder.model  # noqa: B018
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    assert Encoder(device="cpu:0").model is not encoder.model


@pytest.fixture
def architectures(monkeypatch):
    plain = {"embed_dim": 16, "vision_cfg": VIT, "text_cfg": TEXT}
    for name, config in {"Tiny": plain, "Tiny-quickgelu": plain | {"quick_gelu": True}}.items():
        monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, name, config)


def test_a_checkpoint_opens_from_anywhere_and_is_cached_by_content(
    architectures, tmp_path, photo, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for seed in (0, 1):
        model, transform = save(tmp_path / "model", seed=seed, quick_gelu=True)
        trained = {f"module.{name}": value for name, value in model.state_dict().items()}
        torch.save({"epoch": 3, "state_dict": trained}, "epoch 3.pt")
        backbone = Encoder("Tiny-quickgelu:epoch 3.pt").backbone
        with monkeypatch.context() as elsewhere:
            elsewhere.chdir(tmp_path / "model")
            assert_stock(Encoder(backbone), model, transform, photo)
    shutil.copy("epoch 3.pt", "copy.pt")
    copy = Encoder("Tiny-quickgelu:copy.pt")
    assert torch.equal(copy.images([photo]), Encoder(backbone).images([photo]))
    assert "model" not in vars(copy)
    with pytest.warns(AttrlensWarning, match="write Tiny-quickgelu"):
        assert not torch.equal(Encoder("Tiny:copy.pt").images([photo]), copy.images([photo]))


def test_a_warm_run_does_not_import_open_clip(tmp_path, photo):
    save(tmp_path / "model")
    code = f"""
from attrlens import Encoder
encoder = Encoder({f"local-dir:{tmp_path / 'model'}"!r})
encoder.images([{str(photo)!r}]), encoder.texts(["red"]), encoder.has_patches
assert round(encoder.logit_scale, 2) == 14.29 and Encoder("ViT-B/16").logit_scale == 100.0
"""
    exec(code)
    check = "import sys; assert 'open_clip' not in sys.modules"
    subprocess.run([sys.executable, "-c", code + check], check=True)


def test_a_text_whose_embedding_is_nan_is_named_and_not_cached(tmp_path):
    model, _ = save(tmp_path / "model")
    model.token_embedding.weight[open_clip.tokenize("fox")[0, 1]] = torch.nan
    save_file(model.state_dict(), tmp_path / "model" / "open_clip_model.safetensors")
    for _ in range(2):
        with pytest.raises(AttrlensError, match=r"'fox'.*NaN"):
            Encoder(f"local-dir:{tmp_path / 'model'}").texts(["fox"])


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("ViT-B/32", "ViT-B-32"),
        ("vit-b-32", "ViT-B-32"),
        ("ViT-B-32-quickgelu:openai", "ViT-B-32"),
        ("ViT-B/32:laion2b_e16", "ViT-B-32:laion2b_e16"),
        (" hf-hub:timm/ViT-B-16-SigLIP2", "hf-hub:timm/ViT-B-16-SigLIP2"),
        (r"rn50-QuickGELU:C:\runs\last.pt", r"RN50-quickgelu:C:\runs\last.pt"),
        (r"local-dir:\\server\share\model", r"local-dir:\\server\share\model"),
        ("local-dir:model/", f"local-dir:{os.path.abspath('model')}"),
    ],
)
def test_one_model_has_one_name(spelling, name):
    assert canonical(spelling) == canonical(name) == name


@pytest.mark.parametrize(
    ("backbone", "message"),
    [
        ("RN51", "Unknown backbone"),
        ("hf-hub:", "Unknown backbone"),
        (r"C:\last.pt", "ARCHITECTURE:path"),
        ("RN51:tag", "no model 'RN51'"),
        ("RN50:no-such-tag", "Tags of RN50"),
        ("RN50:gone.pt", r"gone\.pt is missing"),
        ("local-dir:.", "not the folder of an open_clip image-text model"),
        ("local-dir:sounds", "not an image-text model"),
        ("ViT-B-16-SigLIP2-naflex:webli", "squares of one size"),
        ("Tiny-quickgelu:other.pt", "weights of that architecture"),
        ("Tiny-quickgelu:photo.png.pt", "Cannot load the backbone"),
    ],
)
def test_a_wrong_backbone_is_refused(
    backbone, message, architectures, tmp_path, photo, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    torch.save(torch.nn.Linear(2, 2).state_dict(), "other.pt")
    shutil.copy(photo, "photo.png.pt")
    os.mkdir("sounds")
    shutil.copy("other.pt", "sounds/model.bin")
    config = {"model_cfg": {"audio_cfg": {}, "text_cfg": TEXT}}
    (tmp_path / "sounds" / "open_clip_config.json").write_text(json.dumps(config))
    with pytest.raises(AttrlensError, match=message):
        Encoder(backbone).images([photo])


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta", "hpu"])
def test_a_wrong_device_is_refused(device):
    with pytest.raises(AttrlensError, match=f"device '{device}'.*'cpu'"):
        Encoder(device=device)
