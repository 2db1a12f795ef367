"""The official data sets, each on a miniature of its publisher's layout."""

import json

import numpy as np
import pytest
import scipy.io

from attrlens import AttrlensError
from attrlens.data.manifests import manifests
from attrlens.data.profiles import datasets_of
from attrlens.data.sources import load_images
from attrlens.data.species import taxonomy

JAY = "04000_Animalia_Chordata_Aves_Passeriformes_Corvidae_Cyanocitta_cristata"
CATEGORY = {"image_dir_name": JAY, "name": "Cyanocitta cristata", "common_name": "Blue Jay"}
CATEGORY |= {"genus": "Cyanocitta", "family": "Corvidae", "order": "Passeriformes"}
FILES = {
    "imagenet/train/n01443537/n01443537_2.JPEG": "",
    "imagenet/val/ILSVRC2012_val_00000001.JPEG": "",
    "imagenet/val/ILSVRC2012_val_00000003.JPEG": "",
    "imagenet/ILSVRC2012_devkit_t12/data/ILSVRC2012_validation_ground_truth.txt": "2\n2\n1\n",
    "imagenetv2-matched-frequency-format-val/10/58fb.jpeg": "",
    "imagenetv2-matched-frequency-format-val/2/7e4a.jpeg": "",
    "sketch/n01440764/sketch_0.JPEG": "",
    "imagenet-a/README.txt": "",
    "imagenet-a/n01498041/0.000116_digital clock _ digital clock_0.865662.jpg": "",
    "imagenet-r/README.txt": "",
    "imagenet-r/n01443537/art_0.jpg": "",
    f"inaturalist/train_mini/{JAY}/a1.jpg": "",
    f"inaturalist/val/{JAY}/b2.jpg": "",
    "inaturalist/val.json": json.dumps({"categories": [CATEGORY]}),
    "CUB_200_2011/images/001.Black_footed_Albatross/a.jpg": "",
    "CUB_200_2011/images/010.Red_winged_Blackbird/b.jpg": "",
    "CUB_200_2011/images.txt": "1 001.Black_footed_Albatross/a.jpg\n2 010.Red_winged_Blackbird/b.jpg\n",
    "CUB_200_2011/train_test_split.txt": "1 0\n2 1\n",
    "dtd/images/banded/banded_0002.jpg": "",
    "dtd/images/woven/woven_0001.jpg": "",
    "dtd/labels/train1.txt": "banded/banded_0002.jpg\n",
    "dtd/labels/test1.txt": "woven/woven_0001.jpg\n",
    "FMD/image/fabric/fabric_moderate_001_new.jpg": "",
    "FMD/mask/fabric/fabric_moderate_001_new.jpg": "",
    "KTH_TIPS/brown_bread/48-scale_1_im_1_col.png": "",
    "KTH-TIPS2-a/wool/sample_a/22a-scale_10_im_10_col.png": "",
    "fruit-and-vegetable-image-recognition/train/bell pepper/Image_1.jpg": "",
    "fruit-and-vegetable-image-recognition/validation/kiwi/Image_1.JPG": "",
    "fruit-and-vegetable-image-recognition/test/pear/Image_1.png": "",
}
EXPECTED = {
    "imagenet:train": ["goldfish"],
    "imagenet:test": ["tench", "kit fox"],
    "imagenet-v2:test": ["brambling", "great white shark"],
    "imagenet-sketch:test": ["tench"],
    "imagenet-a:test": ["stingray"],
    "imagenet-r:test": ["goldfish"],
    "inaturalist:train": ["Blue Jay"],
    "inaturalist:test": ["Blue Jay"],
    "cub:train": ["red winged blackbird"],
    "cub:test": ["black footed albatross"],
    "dtd-full:train": ["banded"],
    "dtd-full:test": ["woven"],
    "fmd-full:test": ["fabric"],
    "kth-tips-full:test": ["brown bread"],
    "kth-tips-2a:test": ["wool"],
    "fruit:train": ["bell pepper"],
    "fruit:validation": ["kiwi"],
    "fruit:test": ["pear"],
}
OFFICIAL = [name for name, entry in manifests().items() if entry["kind"] == "official"]


@pytest.fixture
def official(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTRLENS_DATA", str(tmp_path))
    root = tmp_path / "official"
    for name, content in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    synsets = np.array(
        [[(1, "n02119789")], [(2, "n01440764")]], [("ILSVRC2012_ID", "O"), ("WNID", "O")]
    )
    scipy.io.savemat(root / "imagenet/ILSVRC2012_devkit_t12/data/meta.mat", {"synsets": synsets})
    return root


@pytest.mark.parametrize(
    "split", [f"{name}:{s}" for name in OFFICIAL for s in manifests()[name]["splits"]]
)
def test_layout(split, official):
    images = load_images(split)
    assert [images.names[label] for label in images.labels] == EXPECTED[split]
    assert len(images.among or ()) == (
        200 if split in ("imagenet-a:test", "imagenet-r:test") else 0
    )


def test_imagenet_validation_sorted_into_class_folders(official):
    (folder := official / "imagenet/val/n01443537").mkdir()
    for file in official.glob("imagenet/val/*.JPEG"):
        file.rename(folder / file.name)
    assert load_images("imagenet:test").labels == ["n01443537"] * 2


def test_inaturalist_names(official):
    assert taxonomy("inaturalist", {JAY: ""}).loc[JAY, "species"] == "Cyanocitta cristata"


@pytest.mark.parametrize("dataset", OFFICIAL)
def test_a_missing_set_says_where_to_get_it_and_where_to_put_it(dataset, tmp_path, monkeypatch):
    monkeypatch.setenv("ATTRLENS_DATA", str(tmp_path))
    with pytest.raises(AttrlensError, match=r"https://.* It belongs in .*official"):
        load_images(f"{dataset}:test")
    assert dataset in datasets_of("paper")


def test_the_starter_needs_no_download_and_is_split_by_artist():
    assert {manifests()[name]["kind"] for name in datasets_of("starter")} == {"starter"}
    train, test = (load_images(f"emoji:{split}").table for split in ("train", "test"))
    assert train["label"].nunique() >= 60 and train["label"].value_counts().min() >= 4
    assert not set(train["group"]) & set(test["group"])


def test_a_bare_name_keeps_its_mask_and_its_names(official):
    assert [len(load_images(f"imagenet-{variant}").among) for variant in "ar"] == [200, 200]
    assert load_images("inaturalist").names == {JAY: "Blue Jay"}


def test_imagenet_as_kaggle_lays_it_out(official):
    (data := official / "imagenet/ILSVRC/Data/CLS-LOC").mkdir(parents=True)
    for split in ("train", "val"):
        (official / "imagenet" / split).rename(data / split)
    solution = official / "imagenet/LOC_val_solution.csv"
    rows = (
        "ImageId,PredictionString\nILSVRC2012_val_00000003,n01498041 1 2 3 4 n01498041 5 6 7 8 \n"
    )
    solution.write_text(rows)
    with pytest.raises(AttrlensError, match="no label for 'ILSVRC2012_val_00000001'"):
        load_images("imagenet:test")
    solution.write_text(rows + "ILSVRC2012_val_00000001,n01443537 1 2 3 4 \n")
    assert load_images("imagenet:test").labels == ["n01443537", "n01498041"]
    assert load_images("imagenet:train").labels == ["n01443537"]
