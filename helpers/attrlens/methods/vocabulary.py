"""A pool as tensors: how to test each word, what it can be said of, and which words say the same."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from attrlens.data.pools import described
from attrlens.data.pools import sorts as known_sorts
from attrlens.encoder.encoder import Encoder
from attrlens.pool import Pool
from attrlens.tensors import products_with

PROMPT = "a photo of something with {}."
EXAMPLE_PROMPTS = ("a photo of a {}.", "a drawing of a {}.", "{}")
NOT_THE_THING = ("surroundings", "photograph")  # kinds that are rivals only, and never chosen
SIBLINGS = 3  # in a plain list, this many phrases with one last word are a topic
ALIKE = 0.8  # words whose centred embeddings have a higher cosine say the same thing
# Two phrases may share these terms and still say different things.
FILLER = frozenset(
    {"a", "an", "and", "at", "in", "of", "on", "the", "with", "made", "shaped", "like"}
    | {"body", "form", "fur", "coat", "feathers", "plumage", "skin", "surface"}
)


@dataclass(frozen=True)
class Vocabulary:
    """One row for each row of a pool's table.

    Attributes:
        words: the bare texts' embeddings, of which classifiers are made.
        probes: unit directions that tell each word from the other answers to its topic.
        topics: each word's topic as a number from 1, or 0 if it has none.
        tags: numbers for what a word says, padded with -1. Words that share one say the same.
        examples: embeddings of the things that an image may show. A plain list has none.
        families: each example's family as a number.
        usual: words x examples, the word's trust (mostly 1) where such a thing usually has it.
        possible: words x examples, 1 where such a thing could have it.
    """

    words: Tensor
    probes: Tensor
    topics: Tensor
    tags: Tensor
    examples: Tensor
    families: Tensor
    usual: Tensor
    possible: Tensor

    @cached_property
    def _centred(self) -> Tensor:
        return F.normalize(self.words - self.words.mean(0), dim=1)

    def repeats(self, chosen: Tensor, candidates: Tensor) -> Tensor:
        """Classes x candidates: whether a candidate says the same as its class's chosen word."""
        same = products_with(self._centred[chosen], self._centred, candidates) > ALIKE
        theirs = self.tags[candidates]
        for tag in self.tags[chosen].T[:, :, None, None]:
            same |= ((theirs == tag) & (tag >= 0)).any(2)
        return same


def _shared(terms: pd.Series) -> pd.Series:
    """The terms that enough phrases share, and "" for the others."""
    return terms.where(terms.map(terms.value_counts()) >= SIBLINGS, "").fillna("")


def _numbers(names: pd.Series) -> Tensor:
    """Each name as a number from 1, and "" as 0."""
    return torch.tensor(pd.factorize(names.where(names != ""))[0] + 1)


def _group_means(vectors: Tensor, groups: Tensor, counted: Tensor) -> Tensor:
    """For each row, the mean of the counted rows of its group."""
    sums = vectors.new_zeros(int(groups.max()) + 1, vectors.shape[1])
    sums.index_add_(0, groups[counted], vectors[counted])
    return sums[groups] / torch.bincount(groups[counted])[groups, None]


def _tags(text: str, topic: str, meanings: str, structured: bool) -> list[tuple[str, str]]:
    """What a word says. Terms are cut short, so that "stripes" and "striped" are one."""
    tags = [("text", text), *(("meaning", meaning) for meaning in meanings.split("|") if meaning)]
    if topic and not structured:
        return tags  # the list itself tells "black wing" from "black crown"
    terms = (term for term in re.findall(r"\w+", text) if term not in FILLER)
    tags += [("term", term.removesuffix("s")[:5]) for term in terms]
    return [*tags, ("topic", topic)] if topic else tags


def _said_of(column: pd.Series, sorts: pd.Series) -> Tensor:
    """A cell lists sorts ("dog/pug") and whole families ("dog"), or nothing if all are meant."""
    named = column.str.get_dummies("|")
    own = named.reindex(columns=sorts, fill_value=0).to_numpy()
    family = named.reindex(columns=sorts.str.split("/").str[0], fill_value=0).to_numpy()
    return torch.tensor(own | family | (column == "").to_numpy()[:, None]).float()


def build_vocabulary(
    pool: pd.DataFrame, texts: Callable[[Sequence[str]], Tensor], sorts: pd.DataFrame | None = None
) -> Vocabulary:
    """Embed two texts for each word, and three for each example.

    Pass the whole pool, even if class names forbid some of it: a carrot is not red just because
    "orange" may not be chosen.

    Args:
        pool: the column ``attribute``, and any of ``topic``, ``prompt``, ``meanings``, ``usual``,
            ``possible`` and ``trust``, with "" in empty cells.
        texts: the text encoder.
        sorts: the columns ``example`` and ``sort``, if the pool names sorts.
    """
    structured, attribute = "topic" in pool, pool["attribute"]
    defaults = {"topic": _shared(attribute.str.extract(r" (\S+)$")[0])}
    defaults |= dict.fromkeys(["prompt", "meanings", "usual", "possible"], "") | {"trust": "1"}
    pool = pool.assign(**{name: value for name, value in defaults.items() if name not in pool})
    pool["prompt"] = pool["prompt"].where(pool["prompt"] != "", attribute.map(PROMPT.format))

    words, prompts = texts(attribute.tolist()), texts(pool["prompt"].tolist())
    topics = _numbers(pool["topic"]).to(words.device)
    # An answer counts once among its rivals, however many ways there are to say it.
    once = torch.tensor(~pool.duplicated(["topic", "prompt"]).to_numpy(), device=words.device)
    rivals = _group_means(prompts, topics, once).where(topics[:, None] > 0, prompts[once].mean(0))
    probes = F.normalize(prompts - rivals, dim=1)

    numbers: dict[tuple[str, str], int] = {}
    columns = zip(pool["attribute"], pool["topic"], pool["meanings"], strict=True)
    rows = [_tags(word, topic, meanings, structured) for word, topic, meanings in columns]
    tags = [torch.tensor([numbers.setdefault(tag, len(numbers)) for tag in row]) for row in rows]

    examples, families, usual, possible = words[:0], topics[:0], words[:, :0], words[:, :0]
    if sorts is not None:
        views = [texts(sorts["example"].map(frame.format).tolist()) for frame in EXAMPLE_PROMPTS]
        examples = F.normalize(torch.stack(views).mean(0), dim=1)
        families = _numbers(sorts["sort"].str.split("/").str[0]).to(words.device)
        trust = torch.tensor(pool["trust"].astype("float32").to_numpy())[:, None]
        usual = (trust * _said_of(pool["usual"], sorts["sort"])).to(words.device)
        possible = _said_of(pool["possible"], sorts["sort"]).to(words.device)
    padded = pad_sequence(tags, batch_first=True, padding_value=-1).to(words.device)
    return Vocabulary(words, probes, topics, padded, examples, families, usual, possible)


def _bare(vectors: Tensor) -> Vocabulary:
    """Vectors with no text have no rivals but the average word."""
    none, own = vectors[:, :0], torch.arange(len(vectors), device=vectors.device)
    probes = F.normalize(vectors - vectors.mean(0), dim=1)
    return Vocabulary(vectors, probes, 0 * own, own[:, None], vectors[:0], own[:0], none, none)


@lru_cache(maxsize=4)
def default_vocabulary(backbone: str, device: torch.device) -> Vocabulary:
    """The default pool's vocabulary, which is the same whichever words a task may choose."""
    return build_vocabulary(described(), Encoder(backbone, device=device).texts, known_sorts())


@lru_cache(maxsize=4)
def vocabulary_of(pool: Pool) -> tuple[Vocabulary, Tensor]:
    """A pool's vocabulary, and each row's place in the pool, or -1 if it may not be chosen."""
    if (table := pool.table) is None:
        return _bare(pool.vectors), torch.arange(len(pool), device=pool.vectors.device)
    encoder = Encoder(pool.backbone, device=pool.vectors.device)
    places = pd.Index(pool.words).get_indexer(table["attribute"])
    if "kind" in table:
        places[table["kind"].isin(NOT_THE_THING)] = -1
    if table.equals(described()):
        vocabulary = default_vocabulary(encoder.backbone, encoder.device)
    else:
        sorts = known_sorts() if "usual" in table else None
        vocabulary = build_vocabulary(table, encoder.texts, sorts)
    return vocabulary, torch.tensor(places, device=pool.vectors.device)
