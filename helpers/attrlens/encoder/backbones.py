"""Loading a pretrained image-text model and its tokenizer, by any kind of name."""

import functools
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from attrlens.encoder.hub import download_error, hub_file
from attrlens.encoder.naming import CONFIG, FOLDER, HUB, canonical, identity, is_path
from attrlens.encoder.tokens import JsonTokenizer
from attrlens.errors import AttrlensError, AttrlensWarning, listed

__all__ = ["canonical", "load", "tokenizer"]

_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
_PREPROCESSING = ("mean", "std", "interpolation", "resize_mode")


def load(backbone: str, device: torch.device) -> Any:
    """The frozen stock open_clip model, in evaluation mode."""
    return _load(backbone, identity(backbone), device)


def tokenizer(backbone: str) -> Any:
    """The model's own tokenizer."""
    return _tokenizer(backbone, identity(backbone))


# ``content`` only keys these two caches, so that a file which has changed is loaded again.
@functools.lru_cache(maxsize=2)
def _load(backbone: str, content: str, device: torch.device) -> Any:
    with _explained(backbone):
        _config(backbone)  # refuses a model of another kind before its weights are downloaded
        arguments = _arguments(backbone)
        with torch.random.fork_rng(devices=[]), _NoRandomFill():  # the user's seed must not move
            model = _open_clip().create_model(**arguments, require_pretrained=True)
    return model.to(device).eval().requires_grad_(False)


@functools.lru_cache(maxsize=4)
def _tokenizer(backbone: str, content: str) -> Any:
    open_clip, (kind, _, rest) = _open_clip(), backbone.partition(":")
    with _explained(backbone):
        text = _config(backbone).get("text_cfg", {})
        options, repository = text.get("tokenizer_kwargs", {}), text.get("hf_tokenizer_name")
        special = text.get("hf_model_name") or text.get("tokenizer_mode") or {*options} - {"clean"}
        if special or not repository:
            on_disk = kind == FOLDER or (kind == HUB and not repository)
            name = f"{FOLDER}:{_folder(backbone)}" if on_disk else backbone if kind == HUB else kind
            return open_clip.get_tokenizer(name)
        vocabulary, settings = (
            Path(rest, name) if kind == FOLDER else hub_file(repository, name)
            for name in ("tokenizer.json", "tokenizer_config.json")
        )
        if not (vocabulary and settings and vocabulary.is_file() and settings.is_file()):
            raise AttrlensError(
                f"{rest if kind == FOLDER else repository} lacks tokenizer.json or "
                f"tokenizer_config.json, which {backbone} needs."
            )
        clean = open_clip.tokenizer.get_clean_fn(options.get("clean", "whitespace"))
        return JsonTokenizer(vocabulary, settings, text.get("context_length", 77), clean)


def _open_clip() -> Any:
    """open_clip, which takes seconds to import, and in a notebook asks for a widget library."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        import open_clip
    return open_clip


@contextmanager
def _explained(backbone: str) -> Iterator[None]:
    try:
        yield
    except AttrlensError, Warning:
        raise
    except Exception as error:  # a wrong or damaged file fails in as many ways as it has readers
        cause = " ".join(str(error).split())[:300]
        advice = (
            "It needs another package: pip install transformers"
            if "transformers" in cause
            else "It must be a sound open_clip image-text model, with weights of that architecture"
        )
        raise AttrlensError(
            f"Cannot load the backbone {backbone}. {advice}. ({type(error).__name__}: {cause})"
        ) from None


def _folder(backbone: str) -> Path:
    """Where a ``local-dir`` or ``hf-hub`` model's configuration is."""
    kind, _, rest = backbone.partition(":")
    if kind == FOLDER:
        return Path(rest)
    if config := hub_file(rest, CONFIG):
        return config.parent
    raise AttrlensError(
        f"{backbone} is not an open_clip image-text model: Hugging Face shows no {CONFIG} under "
        "that name. Check its spelling, or log in if it is private."
    )


def _config(backbone: str) -> dict[str, Any]:
    """The architecture's settings, if they are those of a model that can be used."""
    open_clip, kind = _open_clip(), backbone.partition(":")[0]
    if kind in (HUB, FOLDER):
        config = json.loads((_folder(backbone) / CONFIG).read_bytes()).get("model_cfg", {})
    elif not (config := open_clip.get_model_config(kind)):
        raise AttrlensError(f"open_clip has no model {kind!r}: see open_clip.list_models().")
    traits = open_clip.traits_from_config(config)
    both = "vision_cfg" in config and ("text_cfg" in config or "multimodal_cfg" in config)
    if not (both and traits.contrastive):
        raise AttrlensError(
            f"{backbone} is not an image-text model. Give one that embeds both, as CLIP does."
        )
    size = config["vision_cfg"].get("image_size")
    if traits.image_input != "fixed" or (isinstance(size, list) and len(set(size)) > 1):
        raise AttrlensError(f"{backbone} does not read squares of one size. Give one that does.")
    return config


def _arguments(backbone: str) -> dict[str, Any]:
    """What open_clip needs to build the model from files on disk."""
    open_clip, (kind, _, rest) = _open_clip(), backbone.partition(":")
    if kind == HUB and not hub_file(rest, *_WEIGHTS):
        raise download_error(backbone, f"it has no {' or '.join(_WEIGHTS)}")
    if kind in (HUB, FOLDER):
        return {"model_name": f"{FOLDER}:{_folder(backbone)}"}
    if is_path(rest):
        record, weights = _checkpoint_record(kind), rest
    elif record := open_clip.get_pretrained_cfg(kind, rest or "openai"):
        weights = _weights(backbone, record)
    else:
        tags = listed(open_clip.list_pretrained_tags_by_model(kind)) or "none"
        raise AttrlensError(f"open_clip has no model {backbone!r}. Tags of {kind}: {tags}.")
    return {
        "model_name": kind,
        "pretrained": weights,
        "force_quick_gelu": record.get("quick_gelu", False),
        "force_preprocess_cfg": {name: record[name] for name in _PREPROCESSING if name in record},
    }


def _checkpoint_record(architecture: str) -> dict[str, Any]:
    """A checkpoint holds weights alone. Its preprocessing is what its published kin agree on."""
    open_clip = _open_clip()
    if open_clip.get_model_config(f"{architecture}-quickgelu"):
        warnings.warn(
            f"{architecture} is built with GELU, as in open_clip. If this checkpoint descends from "
            f"OpenAI's or MetaCLIP's weights, write {architecture}-quickgelu before its path.",
            AttrlensWarning,
            stacklevel=2,
        )
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    kin = [open_clip.get_pretrained_cfg(architecture, tag) for tag in tags]
    return {name: kin[0][name] for name in _PREPROCESSING if len({k[name] for k in kin}) == 1}


def _weights(backbone: str, record: dict[str, Any]) -> str:
    """The path of a published checkpoint."""
    repository, _, name = record.get("hf_hub", "").rpartition("/")
    if repository and (weights := hub_file(repository, *([name] if name else _WEIGHTS))):
        return str(weights)
    try:
        return _open_clip().pretrained.download_pretrained(record)
    except (OSError, RuntimeError) as error:
        raise download_error(backbone, error) from None


class _NoRandomFill(TorchFunctionMode):
    """Skips filling weights at random, which takes longer than loading the real ones over them."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("kaiming_uniform_", "uniform_", "normal_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))
