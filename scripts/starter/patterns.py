"""Generate ten classes of texture with varied colour, scale, angle and noise.

A pattern maps coordinates, in units of its period, to the share of ink at each pixel.
"""

import colorsys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from output import SIDE, save_image
from PIL import Image

COUNTS = {"train": 4, "test": 8}
CANVAS = 2 * SIDE  # drawn large, then reduced, for smooth edges

Field = NDArray[Any]
type Pattern = Callable[[Field, Field, Generator], Field]


def _wave(x: Field) -> Field:
    """Distance to the nearest integer."""
    distance: Field = np.abs(x - np.round(x))
    return distance


def _clouds(rng: Generator, octaves: int) -> Field:
    total = np.zeros((CANVAS, CANVAS))
    for octave in range(octaves):
        coarse = rng.normal(size=(3 * 2**octave,) * 2).astype(np.float32)
        smooth = Image.fromarray(coarse).resize((CANVAS, CANVAS), Image.Resampling.BICUBIC)
        total += np.asarray(smooth) * 0.5**octave
    return total


def _striped(x: Field, y: Field, rng: Generator) -> Field:
    return _wave(x) < rng.uniform(0.15, 0.3)


def _dotted(x: Field, y: Field, rng: Generator) -> Field:
    stagger = np.round(y) * rng.choice([0, 0.5])
    return np.hypot(_wave(x + stagger), _wave(y)) < rng.uniform(0.15, 0.33)


def _chequered(x: Field, y: Field, rng: Generator) -> Field:
    return (np.floor(x) + np.floor(y)) % 2


def _zigzagged(x: Field, y: Field, rng: Generator) -> Field:
    return _wave(y + rng.uniform(1.3, 2.2) * _wave(x / 1.4)) < rng.uniform(0.14, 0.26)


def _grid(x: Field, y: Field, rng: Generator) -> Field:
    return np.minimum(_wave(x), _wave(y)) < rng.uniform(0.025, 0.07)


def _cracked(x: Field, y: Field, rng: Generator) -> Field:
    """Roughened borders of Voronoi cells."""
    x, y = x + 0.12 * _clouds(rng, 6), y + 0.12 * _clouds(rng, 6)
    seeds = rng.integers(CANVAS, size=(int(np.ptp(x) * np.ptp(y) / 3) + 8, 2))
    distances = np.stack([np.hypot(x - x[i, j], y - y[i, j]) for i, j in seeds])
    first, second = np.partition(distances, 1, axis=0)[:2]
    return second - first < rng.uniform(0.06, 0.1) * (1 + 0.5 * _clouds(rng, 4))


def _marbled(x: Field, y: Field, rng: Generator) -> Field:
    veins = np.abs(np.sin(rng.uniform(0.6, 1.2) * x + rng.uniform(1.5, 2.5) * _clouds(rng, 6)))
    return np.clip((1 - veins) ** 2 + 0.1 * _clouds(rng, 5) + 0.1, 0, 1)


def _honeycombed(x: Field, y: Field, rng: Generator) -> Field:
    """Borders between two interleaved lattices of hexagons."""
    height = np.sqrt(3)
    across = [(_wave(x + shift), height * _wave(y / height + shift)) for shift in (0, 0.5)]
    a, b = (np.maximum(dx, (dx + height * dy) / 2) for dx, dy in across)
    return np.minimum(a, b) > 0.5 - rng.uniform(0.04, 0.09)


def _spiralled(x: Field, y: Field, rng: Generator) -> Field:
    turns = rng.choice([-3, -2, -1, 1, 2, 3]) * np.arctan2(y, x) / (2 * np.pi)
    return _wave(np.hypot(x, y) + turns) < rng.uniform(0.15, 0.28)


def _woven(x: Field, y: Field, rng: Generator) -> Field:
    """Fibrous bands that pass over and under each other, shaded where they dip."""
    half_width, fibres = rng.uniform(0.36, 0.45), rng.integers(3, 7)
    on_warp, on_weft = _wave(x) < half_width, _wave(y) < half_width
    warp_on_top = on_warp & (~on_weft | ((np.round(x) + np.round(y)) % 2 == 0))
    across, along = np.where(warp_on_top, x, y), np.where(warp_on_top, y, x + 1)
    dip = 0.5 - 0.5 * np.cos(np.pi * (along + np.round(across)))
    shade = 0.9 * dip + 0.8 * _wave(across) ** 2 + 0.5 * _wave(fibres * across)
    return np.where(on_warp | on_weft, np.clip(shade, 0, 1), 1)


PATTERNS: dict[str, Pattern] = {
    "striped": _striped,
    "dotted": _dotted,
    "chequered": _chequered,
    "zigzagged": _zigzagged,
    "grid": _grid,
    "cracked": _cracked,
    "marbled": _marbled,
    "honeycombed": _honeycombed,
    "spiralled": _spiralled,
    "woven": _woven,
}
SHADED = {_cracked, _woven}  # their ink is shadow, so it is always the darker colour


def render(pattern: Pattern, rng: Generator) -> Image.Image:
    """Draw one random instance of a pattern."""
    axis = np.linspace(-0.5, 0.5, CANVAS) * rng.uniform(4.5, 11)
    u, v = np.meshgrid(axis + rng.uniform(-1, 1), axis + rng.uniform(-1, 1))
    angle = rng.uniform(0, np.pi)
    x, y = u * np.cos(angle) - v * np.sin(angle), u * np.sin(angle) + v * np.cos(angle)
    share = pattern(x, y, rng).astype(float)[..., None]
    ground = np.array(colorsys.hsv_to_rgb(*rng.uniform((0, 0, 0.8), (1, 0.55, 1))))
    ink = np.array(colorsys.hsv_to_rgb(*rng.uniform((0, 0.3, 0.1), (1, 1, 0.55))))
    if pattern in SHADED:
        ink = ground * rng.uniform(0.1, 0.3)
    elif rng.random() < 0.35:
        ground, ink = ink, ground
    pixels = ground * (1 - share) + ink * share
    grain = rng.normal(0, rng.uniform(0, 0.05), (CANVAS, CANVAS))
    pixels += (grain + 0.025 * _clouds(rng, 3))[..., None]
    return Image.fromarray((255 * np.clip(pixels, 0, 1)).astype(np.uint8)).reduce(2)


def make_patterns(folder: Path) -> list[dict[str, str]]:
    """Write the textures, and return their index rows."""
    rng = np.random.default_rng(0)
    rows = []
    for split, count in COUNTS.items():
        for label, pattern in PATTERNS.items():
            for number in range(count):
                path = f"{split}/{label}/{number}.webp"
                save_image(render(pattern, rng), folder / path)
                rows.append({"path": path, "label": label, "split": split, "source": "generated"})
    return rows
