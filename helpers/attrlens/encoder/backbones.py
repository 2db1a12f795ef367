"""Naming and loading pretrained CLIP models."""

import functools
import warnings
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from attrlens.errors import AttrlensError, listed

_OPENAI = ("RN50", "RN101", "RN50x4", "RN50x16", "RN50x64", "ViT-B-32", "ViT-B-16", "ViT-L-14",
           "ViT-L-14-336")  # fmt: skip


def canonical(backbone: str) -> str:
    """One spelling per model: ``ViT-B/32`` and ``ViT-B-32:openai`` are both ``ViT-B-32``."""
    architecture, _, tag = backbone.strip().partition(":")
    architecture = architecture.replace("/", "-").replace("@", "-").removesuffix("px")
    for name in _OPENAI:
        if architecture.lower().removesuffix("-quickgelu") == name.lower() and tag in (
            "",
            "openai",
        ):
            return name
    if not tag:
        raise AttrlensError(
            f"Unknown backbone {backbone!r}. Give one of OpenAI's ({', '.join(_OPENAI)}), or any "
            "open_clip model as ARCHITECTURE:TAG, such as ViT-B-32:laion2b_s34b_b79k."
        )
    return f"{architecture}:{tag}"


def _open_clip() -> Any:
    """open_clip, which takes seconds to import, and in a notebook asks for a widget library."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        import open_clip
    return open_clip


def _pretrained(backbone: str) -> tuple[str, dict[str, Any]]:
    """open_clip's name for the architecture, and its record of the weights."""
    open_clip = _open_clip()
    architecture, _, tag = backbone.partition(":")
    record = open_clip.get_pretrained_cfg(architecture, tag or "openai")
    if not record:
        tags = listed(open_clip.list_pretrained_tags_by_model(architecture)) or "none"
        raise AttrlensError(f"open_clip has no model {backbone!r}. Tags of {architecture}: {tags}.")
    return architecture, record


def _weights(backbone: str, record: dict[str, Any]) -> str:
    """The checkpoint's path. The network is used only if it is not on disk."""
    open_clip = _open_clip()
    import huggingface_hub

    if repository := record.get("hf_hub", "").rpartition("/")[0]:
        for name in ("open_clip_model.safetensors", "open_clip_pytorch_model.bin"):
            if isinstance(cached := huggingface_hub.try_to_load_from_cache(repository, name), str):
                return cached
    try:
        return open_clip.pretrained.download_pretrained(record)
    except (OSError, RuntimeError) as error:
        raise AttrlensError(
            f"Could not download the weights of {backbone}. Connect to huggingface.co once, or set "
            f"HF_HOME to a folder that holds them. ({error})"
        ) from None


class _NoRandomFill(TorchFunctionMode):
    """Skips filling weights at random, which takes longer than loading the real ones over them."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("kaiming_uniform_", "uniform_", "normal_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


@functools.lru_cache(maxsize=2)
def load(backbone: str, device: torch.device) -> Any:
    """The frozen stock open_clip model, in evaluation mode."""
    open_clip = _open_clip()
    architecture, record = _pretrained(backbone)
    weights = _weights(backbone, record)
    preprocess = {
        k: record[k] for k in ("mean", "std", "interpolation", "resize_mode") if k in record
    }
    with torch.random.fork_rng(devices=[]), _NoRandomFill():  # the user's seed must not move
        model = open_clip.create_model(
            architecture,
            pretrained=weights,
            require_pretrained=True,
            force_quick_gelu=record.get("quick_gelu", False),
            force_preprocess_cfg=preprocess,
        )
    return model.to(device).eval().requires_grad_(False)


@functools.cache
def tokenizer(backbone: str) -> Any:
    """The model's own tokenizer."""
    open_clip = _open_clip()
    return open_clip.get_tokenizer(_pretrained(backbone)[0])
