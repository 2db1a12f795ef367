"""A chapter's context: its profile's data, its encoder, and how it reports results."""

import datetime
import inspect
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

import pandas as pd
from torch import Tensor

from attrlens import markup
from attrlens.data.manifests import read_index
from attrlens.data.names import match
from attrlens.data.pools import PoolSource, load_pool
from attrlens.data.profiles import read_profile
from attrlens.data.sources import load_images
from attrlens.encoder.digests import digest, file_digests
from attrlens.encoder.encoder import Encoder
from attrlens.lesson import results, tables
from attrlens.lesson.claims import Claims, claims_table
from attrlens.lesson.memo import Result, timed_fit
from attrlens.lesson.parameters import check_injected
from attrlens.markup import Html, tag
from attrlens.methods.selection import Probe, fit_probe
from attrlens.paths import MANIFESTS
from attrlens.task import Examples, load_test, load_train

RECORDED_RUN = "recorded classroom run"


class Task(NamedTuple):
    """A train set, and the test sets that share its classes. The first is the unshifted one."""

    train: Examples
    tests: list[Examples]


class Pool(NamedTuple):
    """Attributes as text, and their embeddings."""

    words: list[str]
    vectors: Tensor


class Lesson:
    """What a chapter needs from its parameters.

    Attributes:
        encoder: the frozen CLIP.
        settings: the profile's sizes and data names for this chapter.
        seeds: one seed for each draw of the shots.
        claims: where the chapter enters its evidence.
        results_name: the folder that the run's tables are kept under.
    """

    def __init__(
        self, chapter: str, profile: str, backbone: str, seed: int = 0, **more: Any
    ) -> None:
        check_injected()
        common = read_profile(profile)
        self.chapter, self.profile, self.seed = chapter, profile, seed
        self.settings: dict[str, Any] = common | common.get(chapter, {})
        self.encoder = Encoder(backbone, self.settings["precision"])
        self.seeds = range(seed, seed + self.settings["draws"])
        self.claims = Claims(chapter)
        self._seconds_saved = 0.0
        self.results_name = chapter
        self._tables: dict[str, pd.DataFrame] = {}
        self._provenance: dict[str, Any] = {
            "profile": profile,
            "model": self.encoder.backbone,
            "precision": self.settings["precision"],
            "seed": seed,
            "parameters": more,
            "date": datetime.date.today().isoformat(),
            "hardware": results.hardware(),
            "versions": results.versions(),
            "data": {},
        }

    def _repr_html_(self) -> str:
        text = (
            f"This run: the {self.profile} profile, CLIP {self.encoder.backbone}, seed {self.seed}."
        )
        return tag("p", tag("b", text))._repr_html_()

    def note_data(self, name: str, paths: Sequence[str]) -> None:
        """Enter a fingerprint of these images in the run's provenance."""
        self._provenance["data"][name] = digest(b"".join(file_digests(paths))).hex()

    def tasks(self, key: str = "tasks") -> list[Task]:
        """The profile's tasks for this chapter, embedded."""
        tasks = []
        for entry in self.settings[key]:
            train = load_train(entry["train"], self.encoder, entry.get("shots"), self.seed)
            sets = [train, *(load_test(test, self.encoder, train) for test in entry["tests"])]
            if "only" in entry:
                sets = [examples.only(entry["only"]) for examples in sets]
            for examples in sets:
                self.note_data(examples.name, examples.images.paths)
            tasks.append(Task(sets[0], sets[1:]))
        return tasks

    def known(self, source: str, train: Examples) -> Examples:
        """Those images of a further test set whose classes the train set has."""
        images = load_images(source)
        images = images.only(match(images.names, train.classes))
        self.note_data(source, images.paths)
        return load_test(images, self.encoder, train)

    def pool(self, source: PoolSource, names: Sequence[str] = ()) -> Pool:
        """A pool, cleaned of these class names and embedded."""
        words = load_pool(source, names)
        self._provenance["data"][f"pool of {len(words)}"] = digest("\n".join(words).encode()).hex()
        return Pool(words, self.encoder.texts(words))

    def fit(self, function: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
        """Call one of the package's fitting functions, or recall the very same call from the cache."""
        start = time.perf_counter()
        result, seconds = timed_fit(function, *args, **kwargs)
        self._seconds_saved += seconds - (time.perf_counter() - start)
        return result

    @contextmanager
    def stopwatch(self) -> Iterator[SimpleNamespace]:
        """Time a block as ``seconds``, counting each fit at the time that it took when it was made."""
        watch, start = SimpleNamespace(), time.perf_counter() + self._seconds_saved
        yield watch
        watch.seconds = time.perf_counter() + self._seconds_saved - start

    def probe(self, train: Examples, pool: Pool) -> Probe:
        """The paper's probe, within the profile's limit on steps."""
        steps = self.settings["probe_steps"]
        return self.fit(fit_probe, train.vectors, train.targets, pool.vectors, steps, self.seed)

    def _runs(self, name: str) -> dict[str, pd.DataFrame]:
        live = self._tables[name]
        # A classroom run needs no recorded copy of itself beside it.
        kept = None if self.profile == "classroom" else results.recorded(self.results_name, name)
        runs = {f"this run ({self.profile})": live, RECORDED_RUN: kept}
        return {run: table for run, table in runs.items() if table is not None and len(table)}

    def keep(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        """Save a result table. Returns it with the recorded one below, told apart by ``run``."""
        self._tables[name] = table
        results.save(self.results_name, name, table, self._provenance)
        runs = [part.assign(run=run) for run, part in self._runs(name).items()]
        return pd.concat(runs, ignore_index=True) if runs else table

    def table(
        self, name: str, table: pd.DataFrame, caption: str, across: str | None = None
    ) -> Html:
        """Save a result table, and show it and the recorded one, with ``across`` as the columns."""
        self.keep(name, table)
        shown = [tables.shown(run, part, across) for run, part in self._runs(name).items()]
        return markup.figure(tag("div", *shown), caption)

    def verdicts(self) -> Html:
        """Save and show the claims table."""
        self.keep("claims", self.claims.table())
        return claims_table(
            {run.capitalize(): table for run, table in self._runs("claims").items()}
        )

    def gallery(
        self,
        examples: Examples,
        lines: Mapping[str, Sequence[Any]],
        caption: str,
        count: int = 6,
        skip: int = 0,
    ) -> Html:
        """A spread of classes, each with its pictures and a line of words from each of ``lines``."""
        present = examples.targets.unique().tolist()[skip:]
        numbers = present[:: max(1, len(present) // count)][:count]
        shown = [examples.of_class(number).take(slice(3)) for number in numbers]
        cards = [
            markup.card(
                examples.names[number],
                [markup.thumbnail(path) for path in images.paths],
                [(label, words[number]) for label, words in lines.items()],
            )
            for number, images in zip(numbers, shown, strict=True)
        ]
        return markup.figure(markup.cards(cards), caption, shown)

    @staticmethod
    def recorded(results_name: str, name: str, caption: str, across: str | None = None) -> Html:
        """A table that only a separate, recorded run makes."""
        table = results.recorded(results_name, name)
        content = (
            tag("p", "Not recorded.")
            if table is None
            else tables.shown(RECORDED_RUN, table, across)
        )
        return markup.figure(content, caption)

    @staticmethod
    def published(name: str, caption: str) -> Html:
        """One of the paper's tables, labelled as a quotation."""
        table = markup.table(read_index(MANIFESTS / "published" / f"{name}.csv"))
        return markup.figure(table, f"Quoted from Gare et al., {caption}")

    @staticmethod
    def source(*functions: Callable[..., Any]) -> Html:
        """The package's own code for these functions."""
        from pygments import highlight
        from pygments.formatters import HtmlFormatter
        from pygments.lexers import PythonLexer

        code = "\n\n".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
        return Html(highlight(code, PythonLexer(), HtmlFormatter(cssclass="highlight source")))
