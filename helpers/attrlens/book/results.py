"""Result tables on disk, with the provenance of the run that made them."""

import datetime
import importlib.metadata
import json
import os
import platform
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from attrlens.book.run import Run
from attrlens.data.manifests import read_index
from attrlens.data.pools import load_pool
from attrlens.data.profiles import splits_in
from attrlens.display.markup import Html, table
from attrlens.encoder.digests import digest
from attrlens.examples import contents, read
from attrlens.files import replacing
from attrlens.paths import BOOK, MANIFESTS
from attrlens.tensors import default_device

RECORDED_RUN = "recorded classroom run"
RECORDED = BOOK / "results"
OUTPUT_VARIABLE = "ATTRLENS_RESULTS"  # where a run leaves its tables, if set


def hardware() -> str:
    """The device that computes, in words."""
    if default_device().type == "cuda":
        return torch.cuda.get_device_name()
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name}, {torch.get_num_threads()} threads" + ", MPS" * (default_device().type == "mps")


def provenance(run: Run) -> dict[str, Any]:
    """All that a run's figures could depend on, with fingerprints of its images and pools."""
    data = {name: "".join(contents(read(name))) for name in splits_in(run.settings)}
    pools = [name for key, name in run.settings.items() if key.endswith("pool") and name]
    data |= {f"pool {name}": "\n".join(load_pool(name)) for name in pools}
    packages = ("attrlens", "torch", "open_clip_torch", "pillow", "numpy", "pandas")
    return {
        "profile": run.profile,
        "model": run.encoder.backbone,
        "precision": run.encoder.precision,
        "seed": run.seeds[0],
        "parameters": run.parameters,
        "date": datetime.date.today().isoformat(),
        "hardware": hardware(),
        "versions": {"python": platform.python_version()}
        | {p: importlib.metadata.version(p) for p in packages},
        "data": {name: digest(content.encode()).hex() for name, content in data.items()},
    }


def _save(run: Run, name: str, text: str) -> None:
    folder = Path(os.environ[OUTPUT_VARIABLE], run.chapter)
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / name) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def recorded(chapter: str, name: str) -> pd.DataFrame:
    """A table of the recorded classroom run. It is empty if there is none."""
    path = RECORDED / chapter / f"{name}.csv"
    return (
        pd.read_csv(path, keep_default_na=False, na_values=[""])
        if path.exists()
        else pd.DataFrame()
    )


def keep(run: Run, name: str, results: pd.DataFrame) -> pd.DataFrame:
    """Save a result table for the build. Returns it above the recorded one, told apart by ``run``."""
    if os.environ.get(OUTPUT_VARIABLE) and len(results):
        _save(
            run,
            f"{name}.csv",
            results.to_csv(index=False, float_format="%.3f", lineterminator="\n"),
        )
        if name == "claims":
            _save(run, "provenance.json", json.dumps(provenance(run), indent=2) + "\n")
    runs = {f"this run ({run.profile})": results}
    if run.profile != "classroom":  # which needs no copy of itself beside it
        runs[RECORDED_RUN] = recorded(run.chapter, name)
    parts = [rows.assign(run=label) for label, rows in runs.items() if len(rows)]
    return pd.concat(parts, ignore_index=True) if parts else results


def published(name: str, caption: str) -> Html:
    """Show one of Gare et al.'s tables, such as ``table1``, labelled as a quotation."""
    quoted = read_index(MANIFESTS / "published" / f"{name}.csv")
    return table(quoted, f"Quoted from Gare et al., {caption}")
