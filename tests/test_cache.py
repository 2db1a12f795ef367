"""The cache is never stale, and survives kills, a full disk and company."""

import multiprocessing
import os
import random
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image
from stand_in import StandIn, embed

from attrlens import AttrlensError, Encoder
from attrlens.encoder import digests
from attrlens.encoder.digests import file_digests
from attrlens.encoder.shares import embed_share

pytestmark = pytest.mark.usefixtures("empty_cache")


def noise_files(folder, count):
    rng, paths = np.random.default_rng(0), [str(folder / f"{n}.bmp") for n in range(count)]
    for path in paths:
        Image.fromarray(rng.integers(0, 256, (16, 16, 3), dtype=np.uint8)).save(path)
    return paths


@pytest.fixture(scope="module")
def start():
    if sys.platform == "win32":
        pytest.skip("Windows cannot fork")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["attrlens.encoder.encoder", "attrlens.encoder.vision"])

    def start(*arguments, **options):
        started = context.Event()
        process = context.Process(target=embed, args=(*arguments, started), kwargs=options)
        process.start()
        assert started.wait(60)
        return process

    return start


def test_nothing_is_embedded_twice_even_under_another_name(tmp_path):
    paths, log = noise_files(tmp_path, 3), tmp_path / "log"
    first = StandIn(log).images(paths)
    copy = shutil.copy(paths[0], str(tmp_path / "copy.bmp"))
    assert torch.equal(StandIn(log).images([copy, *paths]), first[[0, 0, 1, 2]])
    assert len(log.read_text().split()) == 3


def test_an_unchanged_file_is_not_read_again_and_a_changed_one_is(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_SECONDS", 0)
    first, second = noise_files(tmp_path, 2)
    time.sleep(0.05)
    before, stat = StandIn().images([first, second]), os.stat(first)
    with monkeypatch.context() as patch:
        patch.setattr(digests, "_read", None)
        assert torch.equal(StandIn().images([first, second]), before)
    shutil.copyfile(second, first)  # the same size, and below the same time of modification
    if sys.platform != "win32":  # which keeps no other time of change
        os.utime(first, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert torch.equal(StandIn().images([first])[0], before[1])


def test_model_precision_and_preprocessing_have_their_own_tables(monkeypatch):
    monkeypatch.setattr("attrlens.encoder.encoder.reduced_dtype", lambda device: torch.bfloat16)
    stores = [e.image_store() for e in (Encoder(), Encoder("ViT-B/32"), Encoder(precision="fast"))]
    stores.append(Encoder().image_store(patches=True))
    monkeypatch.setattr("attrlens.encoder.encoder.PREPROCESSING", -1)
    assert len({store.path for store in [*stores, Encoder().image_store()]}) == 5


def test_fast_has_its_own_table_even_in_float32(monkeypatch):
    monkeypatch.setattr("attrlens.encoder.encoder.reduced_dtype", lambda device: torch.float32)
    assert Encoder(precision="fast").image_store().path != Encoder().image_store().path


DAMAGE = {
    "zeros": lambda row: bytes(len(row)),
    "short": lambda row: row[:-4],
    "one bit": lambda row: bytes([row[0] ^ 1]) + row[1:],
    "null": lambda row: None,
    "a number": lambda row: 7,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_row_alone_is_embedded_again(damage, tmp_path):
    paths, log = noise_files(tmp_path, 3), tmp_path / "log"
    before = StandIn().images(paths)
    with closing(sqlite3.connect(StandIn().image_store().path)) as db, db:
        key, row = db.execute("SELECT key, value FROM items").fetchone()
        db.execute("UPDATE items SET value = ? WHERE key = ?", (damage(row), key))
    assert torch.equal(StandIn(log).images(paths), before)
    assert log.read_text().split() == [key.hex()]


@pytest.mark.parametrize("value", [torch.nan, torch.inf, 0.0])
def test_an_embedding_that_is_no_direction_is_named_and_not_cached(value, tmp_path):
    good, black = noise_files(tmp_path, 2)
    Image.new("RGB", (16, 16)).save(black)
    encoder = StandIn()
    encoder.model.encode_image = lambda x: x.flatten(1).where(x.amax((1, 2, 3))[:, None] > 0, value)
    with pytest.raises(AttrlensError, match=r"(?s)1 of 2.*1\.bmp: the model gives NaN"):
        encoder.images([good, black])
    assert encoder.image_store().missing(file_digests([good, black])) == file_digests([black])


def test_ranks_leave_the_tables_alone_and_their_work_is_merged(tmp_path, empty_cache, monkeypatch):
    paths, log = noise_files(tmp_path, 9), tmp_path / "log"
    StandIn(log).images(paths[:2])
    tables = {table: table.read_bytes() for table in empty_cache.glob("*.sqlite")}
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank, count in ((0, 5), (1, 4), (0, 5)):
        monkeypatch.setenv("RANK", str(rank))
        assert embed_share(StandIn(log), paths) == (rank, count)
    assert tables == {table: table.read_bytes() for table in empty_cache.glob("*.sqlite")}
    merged = StandIn(log).images(paths)
    assert len(log.read_text().split()) == 9 and not list(empty_cache.glob("image*/*"))
    monkeypatch.setenv("ATTRLENS_CACHE", str(tmp_path / "alone"))
    assert torch.equal(merged, StandIn().images(paths))


def test_killed_ranks_keep_their_work(tmp_path, empty_cache, start, monkeypatch):
    paths, log = noise_files(tmp_path, 400), tmp_path / "log"
    processes = [start(empty_cache, paths, os.devnull, 0.2, rank=rank) for rank in (0, 1)]
    deadline = time.monotonic() + 60
    while len(list(empty_cache.glob("image*/*.sqlite"))) < 3 and time.monotonic() < deadline:
        time.sleep(0.02)
    for process in processes:
        process.kill()
        process.join()
    next(empty_cache.glob("image*/*.sqlite")).write_bytes(b"damaged" * 100)
    survived = StandIn(log).images(paths)
    assert 0 < len(log.read_text().split()) <= 400 - 16
    monkeypatch.setenv("ATTRLENS_CACHE", str(tmp_path / "undisturbed"))
    assert torch.equal(survived, StandIn().images(paths))


def test_twenty_kills_beside_a_second_process(tmp_path, empty_cache, start, monkeypatch):
    paths, rng = noise_files(tmp_path, 1500), random.Random(0)
    keys, store, progress = file_digests(paths), StandIn().image_store(), []
    for turn in range(20):
        done, log = set(keys) - set(store.missing(keys)), tmp_path / f"log{turn}"
        log.touch()
        processes = [start(empty_cache, order, log, 0.04) for order in (paths, paths[::-1])]
        for process in rng.sample(processes, 2):
            time.sleep(rng.uniform(0, 0.15))
            process.kill()
            process.join()
        assert not {key.hex() for key in done} & set(log.read_text().split())
        progress.append(len(done))
    assert progress == sorted(progress) and len(set(progress)) > 2
    survived = StandIn().images(paths)
    monkeypatch.setenv("ATTRLENS_CACHE", str(tmp_path / "undisturbed"))
    assert torch.equal(survived, StandIn().images(paths))


def test_a_full_disk_loses_nothing(tmp_path, empty_cache, start, capfd):
    paths = noise_files(tmp_path, 400)
    process = start(empty_cache, paths, os.devnull, 0, disk=500_000)
    process.join()
    left = StandIn().image_store().missing(file_digests(paths))
    assert process.exitcode == 1 and 0 < len(left) < 400
    assert len(StandIn(tmp_path / "log").images(paths)) == 400
    assert len((tmp_path / "log").read_text().split()) == len(left)


def test_a_damaged_cache_is_named(tmp_path):
    paths = noise_files(tmp_path, 1)
    StandIn().images(paths)
    StandIn().image_store().path.write_bytes(b"not a database" * 100)
    with pytest.raises(AttrlensError, match=r"sqlite is damaged.*Delete it"):
        StandIn().images(paths)
