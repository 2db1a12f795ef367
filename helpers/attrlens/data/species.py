"""Scientific names and usual colours, for the data sets of living things."""

from collections.abc import Mapping

import pandas as pd

from attrlens.data import cub
from attrlens.data.manifests import categories, read_index
from attrlens.paths import MANIFESTS, STARTER


def taxonomy(dataset: str, classes: Mapping[str, str]) -> pd.DataFrame:
    """By label: the common name, species, genus, family and order of those classes that have them."""
    if dataset == "inaturalist":
        return categories(dataset).loc[list(classes)]
    if dataset == "emoji":
        table = read_index(STARTER / "words" / "taxonomy.csv").set_index("label")
        table = table.loc[[label for label in classes if label in table.index]]
    else:
        table = cub.taxonomy(list(classes))
    table.insert(0, "common", [classes[label] for label in table.index])
    return table


def usual_colours() -> pd.DataFrame:
    """By class name, produce's usual ``colour`` and the nearest of six ``hue``. Model-labelled."""
    return read_index(MANIFESTS / "labels" / "colours.csv").set_index("name")
