"""Downloads, against a server on the loopback address."""

import hashlib
import io
import os
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pandas as pd
import pytest
from PIL import Image
from test_layouts import EXPECTED, FILES

from attrlens import AttrlensError
from attrlens.data import fetch as fetching
from attrlens.data.manifests import CORNERS, manifests, read_index
from attrlens.data.sources import load_images
from attrlens.paths import MANIFESTS, inside

OPEN = [name for name, entry in manifests().items() if "archives" in entry]


def packed(name, files):
    """A zip or a tar of texts. One that starts with an arrow is a link."""
    content = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(content, "w") as zipped:
            for path, text in files.items():
                zipped.writestr(path, text)
        return content.getvalue()
    plain = name.endswith(".tar") or name.startswith("imagenetv2")
    with tarfile.open(fileobj=content, mode="w" if plain else "w:gz") as tar:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            if text.startswith("->"):
                member.type, member.linkname = tarfile.SYMTYPE, text[2:]
            else:
                member.size, member.mode = len(text), 0o600
            tar.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves ``files``. Each of ``faults`` spoils one answer, the last first."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(self.path).removeprefix("/owner/repo/abc/")
            start = int(self.headers.get("Range", "0").strip("bytes=-"))
            server.requests.append(path)
            server.starts.append(start)
            content, fault = server.files.get(path), server.faults.pop() if server.faults else None
            start *= fault != "no ranges"
            if isinstance(fault, int):
                status, content = fault, b""
            elif content is None or start >= len(content):
                status, content = 416 if content else 404, b""
            else:
                status, content = 206 if start else 200, content[start:]
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Retry-After", "7")
            self.end_headers()
            spoilt = {"cut": content[:5], "stall": b"", "wrong": content[::-1]}
            self.wfile.write(spoilt.get(fault, content))

        def log_message(self, *_):
            pass

    def publish(dataset, members=None):
        """A miniature of each of a set's archives, with the checksum that the manifest expects."""
        entry = manifests()[dataset]
        # FMD's archive has no top folder, and iNaturalist's three unpack side by side.
        top = {"fmd-full": "FMD/", "inaturalist": "inaturalist/"}.get(dataset, "")
        for archive in entry["archives"]:
            name = archive["url"].rpartition("/")[2]
            start = f"{entry['folder']}/"
            if dataset == "inaturalist":
                start += name.removesuffix(".tar.gz") + ("" if "json" in name else "/")
            files = {k.removeprefix(top): v for k, v in FILES.items() if k.startswith(start)}
            content = server.files[f"/{dataset}/{name}"] = packed(name, members or files)
            monkeypatch.setitem(archive, "checksum", f"md5:{hashlib.md5(content).hexdigest()}")
        return content

    def offer(dataset, path, upstream):
        Image.new("RGB", (200, 100)).save(content := io.BytesIO(), "PNG")
        server.files[upstream] = content.getvalue()
        sha256 = hashlib.sha256(content.getvalue()).hexdigest()
        row = {
            "path": path,
            "label": "a b",
            "split": "test",
            "source": "s",
            "upstream": upstream,
            "sha256": sha256,
        }
        pd.DataFrame([row]).to_csv(tmp_path / f"{dataset}.csv", index=False)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.faults, server.requests, server.offer = {}, [], [], offer
    server.starts, server.waits, server.publish = [], [], publish
    server.url = f"http://127.0.0.1:{server.server_port}"
    (tmp_path / "sources.csv").write_text("source,repository,commit\ns,owner/repo,abc\n")
    monkeypatch.setattr(fetching, "LISTS", tmp_path)
    monkeypatch.setattr("urllib3.util.retry.time.sleep", server.waits.append)
    monkeypatch.setenv("ATTRLENS_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()


def test_a_broken_download_is_retried_and_a_whole_one_is_kept(server):
    server.offer("pacs", "test/a b/1.png", "PACS/a b#é/1.png")
    server.faults += ["cut", "wrong"]
    for _ in range(2):
        fetching.fetch("pacs", server.url)
    images = load_images("pacs:test")
    assert len(server.requests) == 3 and images.labels == ["a b"]
    assert Image.open(images.paths[0]).size == (200, 100)


@pytest.mark.parametrize("fault", ["cut", "wrong"])
def test_a_download_that_keeps_failing_leaves_no_file(fault, server, tmp_path):
    server.offer("pacs", "test/a/1.png", "1.png")
    server.faults += [fault] * 3
    with pytest.raises(AttrlensError, match=r"1\.png in 3 tries"):
        fetching.fetch("pacs", server.url)
    assert not [path for path in (tmp_path / "data").rglob("*") if path.is_file()]
    with pytest.raises(AttrlensError, match="attrlens fetch pacs"):
        load_images("pacs:test")


@pytest.mark.parametrize(
    "path", ["../x.png", "/tmp/x.png", "a/../../x.png", "..\\x.png", "C:/x.png"]
)
def test_a_manifest_path_cannot_leave_the_data_folder(path, server, tmp_path):
    server.offer("pacs", path, "1.png")
    with pytest.raises(AttrlensError, match="leads outside"):
        fetching.fetch("pacs", server.url)
    (tmp_path / "data" / "pacs").mkdir(parents=True)
    (tmp_path / "pacs.csv").rename(tmp_path / "data" / "pacs" / "index.csv")
    with pytest.raises(AttrlensError, match="leads outside"):
        load_images("pacs:test")
    assert not server.requests


def test_bird_boxes_become_shares(server):
    server.offer("bird-boxes", "test/a/b.png", "data/CUB_200_2011/images/001.a/b.png")
    server.files["data/CUB_200_2011/images.txt"] = b"1 001.a/other.png\n2 001.a/b.png\n"
    server.files["data/CUB_200_2011/bounding_boxes.txt"] = b"1 0 0 1 1\n2 20.0 10.0 100.0 50.0\n"
    fetching.fetch("bird-boxes", server.url)
    assert load_images("bird-boxes:test").table[CORNERS].values.tolist() == [[0.1, 0.1, 0.6, 0.6]]


def test_coco_boxes_get_names_and_lose_the_small_ones(server):
    server.offer("coco-boxes", "test/9.png", "images/val2017/9.png")
    server.files["object_detection/labels/val2017/9.txt"] = (
        b"22 0.5 0.5 0.2 0.4\n0 0.1 0.1 0.1 0.1\n"
    )
    fetching.fetch("coco-boxes", server.url)
    assert load_images("coco-boxes:test").table[["label", *CORNERS]].values.tolist() == [
        ["zebra", 0.4, 0.3, 0.6, 0.7]
    ]


@pytest.mark.parametrize(
    "dataset", [n for n, entry in manifests().items() if entry["kind"] == "classroom"]
)
def test_every_download_has_a_source_and_a_checksum(dataset, tmp_path):
    table = read_index(MANIFESTS / "classroom" / f"{dataset}.csv")
    assert table["sha256"].str.fullmatch("[0-9a-f]{64}").all() and not set(CORNERS) & set(table)
    assert table["source"].isin(read_index(MANIFESTS / "classroom" / "sources.csv")["source"]).all()
    assert len({inside(tmp_path, path) for path in table["path"]}) == len(table)


def test_a_busy_server_is_waited_for(server):
    server.offer("pacs", "test/a/1.png", "1.png")
    server.faults += [429, 503, 429, 429]
    fetching.fetch("pacs", server.url)
    assert server.waits == [7] * 4 and len(load_images("pacs:test")) == 1


@pytest.mark.parametrize(("faults", "cause"), [([404], "answered 404"), ([429] * 9, "many 429")])
def test_a_refusal_names_its_status(faults, cause, server):
    server.offer("pacs", "test/a/1.png", "1.png")
    server.faults += faults
    with pytest.raises(AttrlensError, match=cause):
        fetching.fetch("pacs", server.url)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no umask")
def test_fetched_files_can_be_shared(server, tmp_path):
    server.offer("pacs", "test/a/1.png", "1.png")
    server.publish("cub")
    server.publish("fmd-full")
    before = os.umask(0o002)
    try:
        fetching.fetch_all(["pacs", "cub", "fmd-full"], server.url)
    finally:
        os.umask(before)
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in tmp_path.glob("data/**/*")}
    assert modes == {(True, 0o775), (False, 0o664)}


def test_only_a_finished_set_is_taken_as_it_is(server, tmp_path):
    server.offer("pacs", "test/a/1.png", "1.png")
    (file := tmp_path / "data/pacs/test/a/1.png").parent.mkdir(parents=True)
    file.write_bytes(b"left over")
    fetching.fetch("pacs", server.url)
    assert file.read_bytes() == server.files["1.png"]
    file.write_bytes(b"a reduced copy")
    fetching.fetch("pacs", server.url)
    assert file.read_bytes() == b"a reduced copy" and len(server.requests) == 1


def test_a_finished_set_gains_what_its_list_has_gained(server, tmp_path):
    server.offer("vocabularies", "old.png", "old.png")
    folder = fetching.fetch("vocabularies", server.url)
    old = read_index(listing := tmp_path / "vocabularies.csv")
    server.offer("vocabularies", "new.png", "new.png")
    pd.concat([old, read_index(listing)]).to_csv(listing, index=False)
    fetching.fetch("vocabularies", server.url)
    assert server.requests == read_index(folder / "index.csv")["path"].tolist()
    assert server.requests == ["old.png", "new.png"]


@pytest.mark.parametrize("dataset", OPEN)
def test_an_official_set_is_unpacked_where_it_is_read(dataset, server, tmp_path):
    server.publish(dataset)
    (tmp_path / "data/official" / manifests()[dataset]["folder"]).mkdir(parents=True)
    for _ in range(2):
        fetching.fetch(dataset, server.url)
    for split in manifests()[dataset]["splits"]:
        images = load_images(f"{dataset}:{split}")
        assert [images.names[label] for label in images.labels] == EXPECTED[images.name]
    assert sorted(server.requests) == sorted(server.files)
    assert not list((tmp_path / "data/official/downloads").iterdir())


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["cut"] * 4, [0, 5, 10, 15, 20]),
        (["cut", "no ranges"], [0, 5]),
        (["cut", 429, "wrong"], [0, 5, 5, 0]),
    ],
)
def test_an_archive_goes_on_from_where_it_broke_off(faults, starts, server):
    server.publish("cub")
    server.faults += faults[::-1]
    fetching.fetch("cub", server.url)
    assert server.starts == starts


def test_the_next_run_goes_on(server, tmp_path):
    server.publish("cub")
    server.faults += ["stall"] * 3 + ["cut"]
    with pytest.raises(AttrlensError, match="broke off"):
        fetching.fetch("cub", server.url)
    assert not (tmp_path / "data/official/CUB_200_2011").exists()
    fetching.fetch("cub", server.url)
    assert server.starts == [0, 5, 5, 5, 5]


@pytest.mark.parametrize(("suffix", "requests"), [("", 0), (".part", 1)])
def test_an_archive_that_is_all_there_is_not_fetched_again(suffix, requests, server, tmp_path):
    (folder := tmp_path / "data/official/downloads").mkdir(parents=True)
    (folder / f"CUB_200_2011.tgz{suffix}").write_bytes(content := server.publish("cub"))
    fetching.fetch("cub", server.url)
    assert server.starts == [len(content)] * requests


def test_a_wrong_archive_is_never_unpacked(server, tmp_path):
    server.publish("cub")
    server.faults += ["wrong"] * 3
    with pytest.raises(AttrlensError, match="checksum is wrong"):
        fetching.fetch("cub", server.url)
    assert not [path for path in (tmp_path / "data").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("dataset", "members", "cause"),
    [
        ("imagenet-sketch", {"sketch/a/1.jpg": "", "../../out.jpg": ""}, "leads outside"),
        ("kth-tips-full", {"KTH_TIPS/a/1.png": "", "../../out.png": ""}, "leads outside"),
        ("kth-tips-full", {"KTH_TIPS/a/1.png": "", "KTH_TIPS/b": "->../.."}, "Cannot unpack"),
        ("kth-tips-full", {"other/a/1.png": ""}, "does not hold KTH_TIPS"),
    ],
)
def test_an_odd_archive_leaves_nothing_but_itself(dataset, members, cause, server, tmp_path):
    server.publish(dataset, members)
    with pytest.raises(AttrlensError, match=cause):
        fetching.fetch(dataset, server.url)
    (left,) = (path for path in (tmp_path / "data").rglob("*") if not path.is_dir())
    assert left.parent.name == "downloads"


def test_sets_that_cannot_be_had_do_not_hold_up_the_others(server):
    server.publish("cub")
    done = []
    with pytest.raises(AttrlensError, match=r"(?s)1 of 4.*login.*LOC_val.*404.*login.*validation/"):
        fetching.fetch_all(["imagenet", "dtd-full", "cub", "fruit"], server.url, done.append)
    assert [line.partition(":")[0] for line in done] == ["cub"]


def test_only_sets_that_need_a_login_lack_archives():
    official = {name for name, entry in manifests().items() if entry["kind"] == "official"}
    assert official - set(OPEN) == {"imagenet", "fruit"}
    for archive in (archive for name in OPEN for archive in manifests()[name]["archives"]):
        algorithm, value = archive["checksum"].split(":")
        assert len(bytes.fromhex(value)) == hashlib.new(algorithm).digest_size
        assert archive["url"].startswith("https://")
