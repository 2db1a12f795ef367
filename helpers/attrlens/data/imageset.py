"""A list of image files, with their labels where they have any."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from attrlens.data.names import as_label, readable_names
from attrlens.errors import AttrlensError


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Image files: a folder's or a CSV's in sorted path order, and a list's in its own.

    Attributes:
        name: the folder, CSV or ``dataset:split`` that they came from.
        table: a row per image (per box, in a set with boxes) with ``path``, and ``label`` unless
            the images are unlabelled.
        names: each class's readable name by its label. An empty class folder is listed too.
        among: the classes that a prediction may choose from, where the set's authors limit them.
        stock_crop: whether even a long picture gets CLIP's centre crop, as in the papers' sets.
    """

    name: str
    table: pd.DataFrame
    names: dict[str, str] = field(default_factory=dict)
    among: tuple[str, ...] | None = None
    stock_crop: bool = False

    @classmethod
    def of(
        cls, name: str, table: pd.DataFrame, classes: Iterable[str] = (), sort: bool = True
    ) -> Self:
        """Name the table's classes and any further ``classes``, and sort it by path."""
        if table.empty:
            raise AttrlensError(f"There are no images in {name}.")
        table = (table.sort_values("path", kind="stable") if sort else table).reset_index(drop=True)
        if "label" not in table:
            return cls(name, table)
        spelling = {label: as_label(label) for label in (*table["label"].unique(), *classes)}
        table["label"] = table["label"].map(spelling)
        labels = sorted(set(spelling.values()) - {""}, key=_numbers_in_order)
        return cls(name, table, readable_names(labels))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def paths(self) -> list[str]:
        """Each row's file."""
        return self.table["path"].tolist()

    @property
    def files(self) -> list[str]:
        """Each file once: a set with boxes repeats its images."""
        return list(dict.fromkeys(self.paths))

    @property
    def labels(self) -> list[str]:
        """Each row's label. It is an error to ask for them unless every row has one."""
        bare = self.table["path"][self.table["label"] == ""] if self.names else self.table["path"]
        if len(bare):
            raise AttrlensError(
                f"{bare.iloc[0]} has no class, and {self.name} needs labels here. Put each image "
                "in its class's subfolder, give a CSV with the columns path and label, or give a "
                "list of images with labels=."
            )
        return self.table["label"].tolist()

    def take(self, rows: Any) -> Self:
        """The images at these positions, or where this mask is true."""
        return replace(self, table=self.table.iloc[rows].reset_index(drop=True))

    def only(self, labels: Iterable[str] | None) -> Self:
        """The images of these classes, or of all."""
        kept = set(self.names if labels is None else labels)
        names = {label: name for label, name in self.names.items() if label in kept}
        return replace(self.take(self.table["label"].isin(kept).to_numpy()), names=names)


def _numbers_in_order(label: str) -> tuple[int, str]:
    return (len(label) if label.isdecimal() else 0, label)
