"""``shift``: how two sets of images differ, in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from attrlens.data.names import match
from attrlens.data.pools import PoolSource
from attrlens.display.pictures import Card, cards
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError
from attrlens.examples import Examples, Images, embedded, read
from attrlens.files import PathLike
from attrlens.methods.shift import attribute_shift
from attrlens.methods.themes import LEVEL, distinct_words, mean_changes, p_value
from attrlens.methods.vocabulary import NOT_THE_THING
from attrlens.moments import class_means
from attrlens.pool import Pool, embed_pool
from attrlens.scorer import TEMPERATURE

MOST = 5000  # the images of each side that themes are found in
FAVOUR = 1.5  # for the words about the surroundings and the photograph
ECHOES = "One strong change can raise several themes, so check the later ones in the images."
SHOWN = 3  # typical images of each side


def _one_per_group(examples: Examples) -> torch.Tensor:
    """Copies of one image, or drawings of one photograph, are one observation."""
    group, distinct = pd.factorize(examples.table["group"])
    return (
        examples.X
        if len(distinct) == len(examples)
        else class_means(examples.X, torch.tensor(group))
    )


def _prepared(
    sides: list[Images], pool: PoolSource | Pool, backbone: str, precision: str, device: str | None
) -> tuple[Examples, Examples, Pool]:
    before, after = map(read, sides)
    encoder = Encoder(pool.backbone if isinstance(pool, Pool) else backbone, precision, device)
    pool = pool if isinstance(pool, Pool) else embed_pool(pool, encoder)
    return embedded(before, encoder), embedded(after, encoder), pool


def shift(
    before: Images,
    after: Images,
    pool: PoolSource | Pool = "default",
    *,
    backbone: str = "RN50",
    precision: str = "exact",
    device: str | None = None,
) -> pd.DataFrame:
    """How each attribute's mean score changes from one set to another, beyond what all share.

    Args:
        before: images. Their labels are not used.
        after: the same, for the set to describe.
        pool: a built-in pool's name, a file, a list of attributes, or a :class:`Pool`.
        backbone: the CLIP model. A :class:`Pool` brings its own.
        precision: ``exact`` or ``fast``.
        device: where to compute. The default is a GPU if there is one.

    Returns:
        A row per attribute, risers first. Its ``change`` has a 95% interval from ``low`` to
        ``high``, and ``significant`` allows for the number of attributes tested. The change that
        the whole pool shares is in ``attrs["shared"]``.
    """
    before, after, pool = _prepared([before, after], pool, backbone, precision, device)
    return attribute_shift(_one_per_group(before), _one_per_group(after), pool)


@dataclass(frozen=True, repr=False)
class Themes:
    """How two sets of images differ, in a few words. With labels, themes are changes within classes.

    Attributes:
        table: a row per ``theme``, the clearest first, with words that are ``alike``, the ``change``
            in its score, and the paths of its most typical images ``before`` and ``after``. Its
            ``share`` is the percentage of one side's images that show it more than nineteen in
            twenty of the other side's do. With labels, ``mix`` is the further change in its score
            that comes from the mix of classes.
        mix: with labels, each ``class``'s percentage of the images ``before`` and ``after``.
        p: how often chance makes sets differ this much: ``overall``, and with labels in their
            ``mix`` and ``within`` classes.
    """

    table: pd.DataFrame
    mix: pd.DataFrame
    p: dict[str, float]

    @property
    def differ(self) -> bool:
        """Whether the sets differ at all: by any of the tests, allowing for their number."""
        return min(self.p.values()) <= LEVEL / len(self.p)

    def _found(self, test: str) -> bool:
        return self.differ and self.p[test] <= LEVEL

    @property
    def summary(self) -> str:
        """Whether the sets differ, and in which way."""
        if not self.differ:
            return f"The sets do not clearly differ (p = {self.p['overall']:.2g})."
        if "mix" not in self.p:
            lines = [f"The sets differ (p = {self.p['overall']:.2g})."]
        else:
            moved = self.mix.iloc[(self.mix["before"] - self.mix["after"]).abs().argsort()[::-1]]
            most = ", ".join(f"{c} {a:.0f}% to {b:.0f}%" for c, a, b in moved[:3].to_numpy())
            mix = f"changed: {most}" if self._found("mix") else "did not clearly change"
            within = "changed" if self._found("within") else "did not clearly change"
            lines = [
                f"The sets differ. The mix of classes {mix} (p = {self.p['mix']:.2g}).",
                f"Within classes, the images {within} (p = {self.p['within']:.2g}).",
            ]
        if self.table.empty and self._found("within" if "within" in self.p else "overall"):
            lines.append("No word of the pool says how.")
        return " ".join(lines)

    def cards(self) -> list[Card]:
        """Each theme with its most typical images: first those before, then those after."""
        return [
            (
                f"{'more' if row.change > 0 else 'less'}: {row.theme}",
                [*row.before, *row.after],
                {"change": f"{row.change:+.1f}", "stands out in": f"{row.share:.0f}%"}
                | ({"alike": ", ".join(row.alike)} if row.alike else {}),
            )
            for row in self.table.itertuples()
        ]

    @property
    def caption(self) -> str:
        """The summary, and how to read the cards."""
        legend = f" Each theme has typical images from before (left) and after (right). {ECHOES}"
        return self.summary + legend * bool(len(self.table))

    def save(self, path: PathLike) -> None:
        """Write the cards as a picture, such as a PNG."""
        from attrlens.display.sheets import save_sheet

        save_sheet([self.cards()], self.caption, path)

    def __repr__(self) -> str:
        lines = [self.summary]
        for (title, _, facts), row in zip(self.cards(), self.table.itertuples(), strict=True):
            lines.append(f"{title} ({'; '.join(f'{key} {text}' for key, text in facts.items())})")
            sides = {"before": row.before, "after": row.after}
            lines += [f"    {side}: {paths[0]}" for side, paths in sides.items() if paths]
        return "\n".join(lines + [ECHOES] * (len(self.table) > 1))

    def _repr_html_(self) -> str:
        return cards(self.cards(), self.caption, width=36)._repr_html_()


def _observations(examples: Examples) -> Examples:
    """One image of each group, and at most ``MOST`` of them."""
    shuffled = examples.table["group"].sample(frac=1, random_state=0)
    return examples.take(np.sort(shuffled.drop_duplicates().index[:MOST]))


def _class_names(before: Examples, after: Examples) -> pd.Series | None:
    """The class of every image of both sets, if all have one and the sets share some."""
    old, new = (one.table.get("label", pd.Series([""])) for one in (before, after))
    if (old == "").any() or (new == "").any():
        return None
    pairs, names = match(new, before.images.names), after.images.names | before.images.names
    labels = pd.concat([old, new.map(lambda label: pairs.get(label, label))], ignore_index=True)
    if not set(old) & set(pairs.values()) or labels.nunique() < 2:
        return None
    twins = pd.Series(names).duplicated(keep=False)  # two classes of one name stay two
    return labels.map(lambda label: label if twins[label] else names[label])


def _favour(pool: Pool) -> torch.Tensor:
    """A change of camera also moves a few of the many words for parts, and those should not lead."""
    table = pool.table if pool.table is not None and "kind" in pool.table else None
    context = [] if table is None else table["attribute"][table["kind"].isin(NOT_THE_THING)]
    return torch.tensor(np.where(np.isin(pool.words, context), FAVOUR, 1.0))


def _typical(examples: Examples, scores: torch.Tensor) -> list[str]:
    if examples.name == "the embeddings":
        return []
    return examples.take(scores.argsort(descending=True)[:SHOWN].numpy()).images.paths


def themes(
    before: Images,
    after: Images,
    pool: PoolSource | Pool = "default",
    count: int = 5,
    *,
    backbone: str = "RN50",
    precision: str = "exact",
    device: str | None = None,
) -> Themes:
    """Whether two sets of images differ, and the few distinct ways in which they do.

    :func:`shift` gives every attribute's change, near-synonyms and all. This is its summary.

    Args:
        before: images. If both sets have labels, a change in the mix of classes is told from a
            change within them. Of a large set, 5,000 images are drawn.
        after: the same, for the set to describe.
        pool: a built-in pool's name, a file, a list of attributes, or a :class:`Pool`.
        count: the most themes to give.
        backbone: the CLIP model. A :class:`Pool` brings its own.
        precision: ``exact`` or ``fast``.
        device: where to compute. The default is a GPU if there is one.
    """
    before, after, pool = _prepared([before, after], pool, backbone, precision, device)
    before, after = _observations(before), _observations(after)
    if min(len(before), len(after)) < 2:
        raise AttrlensError("A shift needs at least two different images on each side.")
    X = torch.cat([before.X, after.X])
    later = np.arange(len(X)) >= len(before)
    changes = overall = mean_changes(X, later, np.zeros(len(X)))
    p, mix = {"overall": p_value(overall)}, pd.DataFrame(columns=["class", "before", "after"])
    if (names := _class_names(before, after)) is not None:
        members = torch.tensor(pd.get_dummies(names).to_numpy(np.float32))
        in_mix = mean_changes(members / members.mean(0).sqrt(), later, np.zeros(len(X)))
        changes = mean_changes(X, later, names.to_numpy())
        p |= {"mix": p_value(in_mix), "within": p_value(changes)}
        shares = 100 * pd.crosstab(names, later, normalize="columns")
        mix = pd.DataFrame({"class": shares.index, "before": shares[False], "after": shares[True]})

    rows, words = [], (TEMPERATURE * (pool.vectors - pool.vectors.mean(0))).cpu()
    changed = min(p.values()) <= LEVEL / len(p) and p_value(changes) <= LEVEL
    for lead, *alike in (
        distinct_words(changes, pool.vectors, _favour(pool), count) if changed else []
    ):
        change = float(changes[0] @ words[lead])
        old, new = (np.sign(change) * side.X @ words[lead] for side in (before, after))
        more, fewer = (new, old) if change > 0 else (-old, -new)
        rows.append(
            {
                "theme": pool.words[lead],
                "alike": [pool.words[place] for place in alike[:3]],
                "change": change,
                "mix": float(overall[0] @ words[lead]) - change,
                "share": 100 * float((more > fewer.quantile(0.95)).float().mean()),
                "before": _typical(before, -old),
                "after": _typical(after, new),
            }
        )
    columns = ["theme", "alike", "change", *["mix"] * ("mix" in p), "share", "before", "after"]
    return Themes(pd.DataFrame(rows, columns=columns), mix.reset_index(drop=True), p)
