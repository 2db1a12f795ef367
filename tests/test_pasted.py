"""Pools that were pasted from a document or a chat."""

import pytest

from attrlens.data.pools import load_pool
from attrlens.errors import AttrlensError, AttrlensWarning

pytestmark = pytest.mark.filterwarnings("error::attrlens.errors.AttrlensWarning")


def saved(folder, text, name="pool.txt"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(
    "marks",
    [
        "1. |2. ", "1.|2.", "1) |2) ", "(1) |(2) ", "[1] |[2] ", "1: |2: ", "1 - |2 - ", "1 |2 ",
        "00\t|01\t", "1.\t|2.\t", "1.1. |1.2. ", "a. |b. ", "A) |B) ", "i. |ii. ", "- |  - ", "* |+ ",
        "*\t|-\t", "•\t|◦\t", "\uf0b7 |● ", "> 1. |> 2. ", "- [ ] |- [x] ", "**1.** |**2.** ",
        "Here are two:\n\n1. **|**Size:**\n2. `",
    ],
)  # fmt: skip
def test_numbers_and_bullets_are_dropped(marks, tmp_path):
    first, second = marks.split("|")
    text = f"{first}red\n{second}long tail\n"
    for pool in (saved(tmp_path, text), text.splitlines()):
        assert load_pool(pool) == ["red", "long tail"]


def test_a_numbered_column_is_read_the_same(tmp_path):
    for text in ("1. red\n2. round\n", "attribute\n1. red\n2. round\n"):
        assert load_pool(saved(tmp_path, text, "pool.csv")) == ["red", "round"]


def test_numbers_that_belong_to_an_attribute_stay(tmp_path):
    pool = ["1 horn", "2 wings", "4 legs", "3.5 inch", "3d render", "8-bit", "1920s style"]
    assert load_pool(saved(tmp_path, "\n".join(pool))) == pool
    assert load_pool(["1. 4 legs", "2. t. rex"]) == ["4 legs", "t rex"]


@pytest.mark.parametrize(
    "text",
    [
        "red, round\nyellow, long",
        "dark red; very round",
        "red | round",
        "• red • round",
        "1. red 2. round",
        '"red", "round"',
        "红色，圆形",
        "a\nb\nc\nred,round",
    ],
)
def test_several_attributes_on_a_line_are_refused(text, tmp_path):
    with pytest.raises(AttrlensError, match="one attribute a line"):
        load_pool(saved(tmp_path, text))


def test_a_comma_can_be_part_of_an_attribute(tmp_path):
    assert load_pool(saved(tmp_path, '"long, thin",\nred,')) == ["long thin", "red"]
    with pytest.warns(AttrlensWarning, match="read as one: 'long, thin tail'"):
        assert load_pool(saved(tmp_path, "long, thin tail\nred\nround"))[0] == "long thin tail"


@pytest.mark.parametrize("pool", [None, 3, ["red", 3]])
def test_a_pool_of_something_else_is_refused(pool):
    with pytest.raises(AttrlensError, match="list of strings"):
        load_pool(pool)
