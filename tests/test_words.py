"""Pools, descriptors and prompts."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import attrlens
from attrlens import AttrlensError
from attrlens.data import wordnet
from attrlens.data.cleaning import clean, names_in
from attrlens.data.descriptors import descriptors_for, read_descriptors
from attrlens.data.pools import load_pool, random_strings
from attrlens.prompts import named, random_words, shuffled_between, templated


def test_spellings_of_one_attribute_are_merged():
    assert clean(["Red", "red ", "red.", '"red"', "- red", "...", "3.5 inch", "cat's-eye"]) == [
        "red",
        "3.5 inch",
        "cat's-eye",
    ]


@pytest.mark.parametrize(
    ("name", "gone", "kept"),
    [
        ("cat", ["cats", "cat-like", "a cat's ear"], ["scattered"]),
        ("cats", ["cat-like"], ["catsup"]),
        ("mouse", ["like mice"], ["mousey"]),
        ("hot dog", ["with hot dogs", "hot-dog shaped"], ["hot", "dog"]),
        ("kite (bird of prey)", ["flying kite"], ["bird"]),
        ("swim trunks / shorts", ["in shorts"], ["short"]),
    ],
)
def test_class_names_leave_the_pool(name, gone, kept):
    assert clean(gone + kept, [name]) == kept


@given(
    st.lists(st.text("ab .,'-*3A", max_size=8)), st.lists(st.text("ab ", max_size=3), max_size=2)
)
def test_cleaning_is_complete(attributes, names):
    once = clean(attributes, names)
    assert clean(once, names) == once and not any(names_in(once, names))


POOLS = {
    "plain.txt": "red\nlong tail\nnull\n",
    "windows.txt": "\ufeffAttribute\r\n# mine\r\nRed\r\n\r\nlong  tail \r\nnull",
    "bare.csv": 'red,\n"long, tail",\n,\nnull,\n',
    "bare semicolons.csv": "sep=;\n# exported\nred;\nlong tail;\n;\nnull;\n",
    "headed.csv": "\ufeffid; Attribute ;note\r\n1;red;x\r\n;;\r\n2;long, tail;\r\n3;null;\r\n",
    "headed.tsv": "word\tcount\nred\t1\nlong tail\t2\nnull\t3\n",
    "list.json": '\ufeff["red", "long tail", "null"]',
    "groups.json": '{"a": ["red"], "b": ["long tail", "null"]}',
    "index.json": '{"red": 0, "long tail": 1, "null": 2}',
}


@pytest.mark.parametrize("name", POOLS)
def test_a_saved_pool_reads_as_the_clean_one(name, tmp_path):
    (tmp_path / name).write_bytes(POOLS[name].encode())
    assert load_pool(tmp_path / name) == ["red", "long tail", "null"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "red,colour\nlong,size\n", "line 1: several cells"),
        ("a.txt", "red\t3\n", "has columns"),
        ("a.json", '["red", 3]', "list of strings"),
        ("a.json", '["red",', "not valid JSON.*line 1"),
        ("a.txt", "cats\n...\n", "empty once"),
    ],
)
def test_an_unusable_pool_names_its_cause(name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(AttrlensError, match=cause):
        load_pool(tmp_path / name, ["cat"])


def test_k_beyond_the_pool(make_folder):
    with pytest.raises(AttrlensError, match=r"k is 3.* pool, 2"):
        attrlens.select(make_folder("train"), ["red", "green", "like a frog"], k=3)


def test_classes_with_the_same_words_are_named(make_folder):
    with pytest.warns(attrlens.AttrlensWarning, match="frog = lemon = tiger"):
        attrlens.select(make_folder("train"), ["red", "green"], k=2, method="mean")


def test_descriptors_are_matched_by_name_in_any_order(tmp_path):
    content = {"NA": ["x"], "007": ["y"], "Red-winged Blackbird": ["z"], "tench": ["w"]}
    classes = {
        "n01440764": "tench",
        "007": "007",
        "010.Red_winged_Blackbird": "red winged blackbird",
        "NA": "na",
    }
    for keys in (list(content), list(content)[::-1]):
        (tmp_path / "d.json").write_text(
            json.dumps({k: content[k] for k in keys}), encoding="utf-16"
        )
        assert descriptors_for(tmp_path / "d.json", classes) == [["w"], ["y"], ["z"], ["x"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": "red"}', "'a' should have a list"),
        ('{"a": ["x"], "a": ["y"]}', "twice"),
        ('{"a": [" "]}', "no descr"),
    ],
)
def test_bad_descriptors_name_the_place(content, cause, tmp_path):
    (tmp_path / "d.json").write_text(content)
    with pytest.raises(AttrlensError, match=cause):
        read_descriptors(tmp_path / "d.json")


def test_prompts():
    assert named("owl", "a bird") == "owl, which is a bird."
    assert named("owl", "amber eyes") == "owl, which is amber eyes."  # a prefix, as in the original
    assert named("owl", "can fly") == "owl, which can fly."
    assert named("{x}", "wings") == "{x}, which has wings."
    assert templated(["{x}"], "a {}") == [["a {x}"]]


@given(st.integers(2, 9), st.integers(0, 99))
def test_no_class_keeps_its_own_descriptors(count, seed):
    own = [[str(number)] for number in range(count)]
    moved = shuffled_between(own, seed)
    assert sorted(moved) == own and all(a != b for a, b in zip(own, moved, strict=True))


def test_controls_are_seeded():
    strings = random_strings(500, seed=1)
    assert strings == random_strings(500, seed=1) != random_strings(500, seed=2)
    assert len(set(strings)) == 500 and {len(s) for s in strings} == set(range(4, 10))
    first, second = random_words([["a"], ["b", "c", "d"]], 0)
    assert first == second and len(first) == 2


def test_wordnet_finds_near_names():
    assert {"equine", "pony", "zebra"} <= wordnet.relatives({"horse": "horse"})
    assert "elephant" in wordnet.relatives({"n02504458": "African bush elephant"})
    assert "feline" in wordnet.definitions({"tigers": "tigers"})[0][0]
