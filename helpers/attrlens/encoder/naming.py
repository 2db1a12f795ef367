"""What a backbone's name says. Nothing here imports open_clip or uses the network."""

import os
import re
from pathlib import Path, PureWindowsPath

from attrlens.encoder.digests import UNREADABLE, digest, model_digests
from attrlens.errors import AttrlensError

OPENAI = ("RN50", "RN101", "RN50x4", "RN50x16", "RN50x64", "ViT-B-32", "ViT-B-16", "ViT-L-14",
          "ViT-L-14-336")  # fmt: skip
HUB, FOLDER = "hf-hub", "local-dir"
CONFIG = "open_clip_config.json"
FOLDER_WEIGHTS = (".safetensors", ".bin", ".pth")  # what open_clip looks for in a folder
_CHECKPOINTS = (*FOLDER_WEIGHTS, ".pt", ".ckpt", ".npz")


def canonical(backbone: str) -> str:
    """One spelling per model, which opens it from any working folder.

    ``ViT-B/32`` and ``ViT-B-32:openai`` are both ``ViT-B-32``, and a path becomes absolute.
    """
    kind, _, rest = backbone.strip().partition(":")
    if kind == HUB and re.fullmatch(r"[\w.-]+(/[\w.-]+)?", rest):
        return f"{HUB}:{rest}"
    if kind == FOLDER and rest:
        return f"{FOLDER}:{_absolute(rest)}"
    architecture = kind.replace("/", "-").replace("@", "-").removesuffix("px")
    for name in OPENAI:
        if architecture.lower().removesuffix("-quickgelu") == name.lower():
            if rest in ("", "openai"):
                return name
            architecture = name + architecture[len(name) :].lower()
    if not rest or kind == HUB or len(kind) < 2:  # one letter is a drive
        raise AttrlensError(
            f"Unknown backbone {backbone!r}. Give one of OpenAI's ({', '.join(OPENAI)}), or an "
            "open_clip model as hf-hub:OWNER/NAME, ARCHITECTURE:TAG, "
            "ARCHITECTURE:path/to/checkpoint or local-dir:path/to/folder."
        )
    return f"{architecture}:{_absolute(rest) if is_path(rest) else rest}"


def is_path(source: str) -> bool:
    """Whether what follows an architecture is a checkpoint's path, and not a tag."""
    return "/" in source or "\\" in source or source.lower().endswith(_CHECKPOINTS)


def _absolute(path: str) -> str:
    on_windows = PureWindowsPath(path).is_absolute()  # a saved name may come from another system
    return path if on_windows else os.path.abspath(os.path.expanduser(path))


def identity(backbone: str) -> str:
    """What a model is cached by: its name, or for one on disk its content."""
    kind, _, rest = backbone.partition(":")
    if kind == FOLDER:
        files = _folder_files(Path(rest))
    elif kind != HUB and is_path(rest):
        files = [Path(rest)]
    else:
        return backbone
    hashes = model_digests([str(file) for file in files])
    if UNREADABLE in hashes:
        raise AttrlensError(
            f"The backbone's file {files[hashes.index(UNREADABLE)]} is missing or cannot be opened."
        )
    names = [os.fsencode(file.name) for file in files] if kind == FOLDER else []
    return f"{kind}:{digest(b''.join(hashes + names)).hex()}"


def _folder_files(folder: Path) -> list[Path]:
    weights = sorted(file for suffix in FOLDER_WEIGHTS for file in folder.glob(f"*{suffix}"))
    if not (weights and (folder / CONFIG).is_file()):
        raise AttrlensError(
            f"{folder} is not the folder of an open_clip image-text model, which holds {CONFIG} "
            "and weights such as open_clip_model.safetensors."
        )
    return [folder / CONFIG, *weights, *sorted(folder.glob("tokenizer*.json"))]
