"""DTD2: people's descriptions of the textures in DTD."""

from collections import Counter, defaultdict
from collections.abc import Collection

from attrlens.data.manifests import require
from attrlens.files import read_json


def frequent_phrases(count: int, held_out: Collection[str] = ()) -> dict[str, list[str]]:
    """Each category's most frequent phrases, over DTD2's train images.

    ``held_out`` names image files whose descriptions must not be counted: the test images.
    """
    train = set(read_json(require("vocabularies", "dtd2/image_splits.json"))["train"])
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for image in read_json(require("vocabularies", "dtd2/image_descriptions.json")):
        if image["image_name"] in train and image["image_name"].split("/")[-1] not in held_out:
            phrases = (p.strip().lower() for text in image["descriptions"] for p in text.split(","))
            counts[image["category"]].update(filter(None, phrases))
    return {name: [p for p, _ in counter.most_common(count)] for name, counter in counts.items()}
