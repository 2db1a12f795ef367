"""Profiles: which data and sizes each chapter uses."""

import re
import tomllib
from typing import Any

from attrlens.data.manifests import manifests
from attrlens.errors import AttrlensError
from attrlens.files import read_text
from attrlens.paths import MANIFESTS


def read_profile(name: str) -> dict[str, Any]:
    """A profile's settings."""
    profiles = tomllib.loads(read_text(MANIFESTS / "profiles.toml"))
    if name not in profiles:
        raise AttrlensError(f"Unknown profile {name!r}. There are: {', '.join(profiles)}.")
    return profiles[name]


def splits_in(settings: dict[str, Any]) -> list[str]:
    """Every ``dataset:split`` that these settings name."""
    return sorted(set(re.findall(r"'([\w-]+:[\w-]+)'", repr(settings))))


def datasets_of(name: str) -> list[str]:
    """The data sets that a profile's chapters read."""
    profile = read_profile(name)
    named = {split.partition(":")[0] for split in splits_in(profile)} | {
        *profile.get("also_needs", ())
    }
    return [dataset for dataset in manifests() if dataset in named]
