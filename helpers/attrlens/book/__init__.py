"""What only chapters need: their profile's data, cached fits, recorded results, claims, displays."""

from attrlens.book.claims import verdicts
from attrlens.book.fits import fit, tune
from attrlens.book.results import keep, published
from attrlens.book.run import Run, describe, draws, start, tasks
from attrlens.data.cleaning import names_in
from attrlens.data.cub import cub_attributes, cub_ratings
from attrlens.data.descriptors import descriptors_for
from attrlens.data.manifests import data_file
from attrlens.data.pools import load_pool
from attrlens.data.ratings import panel_ratings, ratings
from attrlens.data.species import taxonomy, usual_colours
from attrlens.data.wordnet import definitions, relatives
from attrlens.display.markup import table
from attrlens.display.pictures import cards, gallery, overlay, picture
from attrlens.display.plots import bars, curves, figure, style
from attrlens.files import check_output
from attrlens.prompts import random_words, shuffled_between

__all__ = [
    "Run",
    "bars",
    "cards",
    "check_output",
    "cub_attributes",
    "cub_ratings",
    "curves",
    "data_file",
    "definitions",
    "describe",
    "descriptors_for",
    "draws",
    "figure",
    "fit",
    "gallery",
    "keep",
    "load_pool",
    "names_in",
    "overlay",
    "panel_ratings",
    "picture",
    "published",
    "random_words",
    "ratings",
    "relatives",
    "shuffled_between",
    "start",
    "style",
    "table",
    "tasks",
    "taxonomy",
    "tune",
    "usual_colours",
    "verdicts",
]
