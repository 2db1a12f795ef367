"""What each command does: call the public function of its name, then print or save the result."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import attrlens
from attrlens.errors import AttrlensError
from attrlens.files import as_csv, check_output, replacing, write_csv


def book(parameter: list[list[str]], **options: Any) -> None:
    from attrlens.building.site import build

    print(f"The site is in {build(parameters=dict(parameter), **options) / 'index.html'}")


def fetch(datasets: list[str], profile: str | None, mirror: str | None) -> None:
    from attrlens.data.fetch import MIRROR
    from attrlens.data.manifests import manifest
    from attrlens.data.profiles import datasets_of

    wanted = [*datasets, *(datasets_of(profile) if profile else [])]
    if not wanted:
        raise AttrlensError("Name a data set, or give --profile.")
    # Downloads come first, so that a set that must be got by hand does not hold them up.
    for dataset in sorted(wanted, key=lambda name: manifest(name)["kind"] == "official"):
        print(f"{dataset}: {attrlens.fetch(dataset, mirror or MIRROR)}")


def embed(output: str | None, **options: Any) -> None:
    from attrlens.api.embedding import embed_share
    from attrlens.data.sources import load_images

    options["images"] = load_images(options["images"])
    rank, count = embed_share(wait=output is not None, **options)
    print(f"{count} images are embedded")
    if output and rank == 0:
        with replacing(output) as draft, draft.open("wb") as file:
            np.save(file, attrlens.embed(**options), allow_pickle=False)


def select(output: str, **options: Any) -> None:
    model = attrlens.select(**{name: value for name, value in options.items() if value is not None})
    model.save(output)
    print(model)


def classify(output: str | None, **options: Any) -> None:
    predictions = attrlens.classify(**options)
    if output:
        write_csv(predictions.table, output)
    else:
        print(as_csv(predictions.table), end="")
    print(predictions, file=sys.stdout if output else sys.stderr)


def shift(output: str | None, **options: Any) -> None:
    table = attrlens.shift(**options)
    if output:
        write_csv(table, output)
    ends = table if len(table) <= 20 else pd.concat([table.head(10), table.tail(10)])
    print(ends.round(2).to_string(index=False))
    print(f"{table['significant'].sum()} of {len(table)} attributes changed by more than chance")


def audit(output: str | None, **options: Any) -> None:
    result = attrlens.audit(**options)
    if output:
        write_csv(result.accuracy, output)
    print(result)


def benchmark(output: str | None, **options: Any) -> None:
    from attrlens.benchmarks import measure

    table = measure(**options)
    if output:
        write_csv(table, output)
    print(table.drop(columns="hardware").round(4).to_string(index=False, na_rep=""))
    print(table["hardware"].iloc[0])


def run(command: str, **options: Any) -> None:
    """Check that the output can be written without harming an input, then run the command."""
    if (output := options.get("output")) is not None:
        target = check_output(output)
        inputs = (v for name, v in options.items() if name != "output" and isinstance(v, str))
        if target.exists() and any(Path(v).expanduser().resolve() == target for v in inputs):
            raise AttrlensError(f"{output} is also an input. Write to another file.")
    globals()[command](**options)
