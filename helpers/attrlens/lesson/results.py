"""Result tables on disk, with the provenance of the run that made them."""

import importlib.metadata
import json
import os
import platform
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from attrlens.files import replacing
from attrlens.paths import BOOK
from attrlens.tensors import default_device

RECORDED = BOOK / "results"
OUTPUT_VARIABLE = "ATTRLENS_RESULTS"  # where a run leaves its tables, if set


def hardware() -> str:
    """The device that computes, in words."""
    if default_device().type == "cuda":
        return torch.cuda.get_device_name()
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name}, {torch.get_num_threads()} threads" + ", MPS" * (default_device().type == "mps")


def versions() -> dict[str, str]:
    """The releases that a figure could depend on."""
    packages = ("attrlens", "torch", "open_clip_torch", "pillow", "numpy", "pandas")
    return {"python": platform.python_version()} | {
        p: importlib.metadata.version(p) for p in packages
    }


def recorded(chapter: str, name: str) -> pd.DataFrame | None:
    """A table of the recorded classroom run, if there is one."""
    path = RECORDED / chapter / f"{name}.csv"
    return pd.read_csv(path, keep_default_na=False, na_values=[""]) if path.exists() else None


def save(chapter: str, name: str, table: pd.DataFrame, provenance: dict[str, Any]) -> None:
    """Leave a table and the run's provenance where the build asked for them."""
    if root := os.environ.get(OUTPUT_VARIABLE):
        folder = Path(root, chapter)
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / f"{name}.csv") as draft:
            table.to_csv(draft, index=False, float_format="%.3f", lineterminator="\n")
        with replacing(folder / "provenance.json") as draft:
            draft.write_text(json.dumps(provenance, indent=2) + "\n", encoding="utf-8")
