"""Downloads, against a server on the loopback address."""

import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pandas as pd
import pytest
from PIL import Image

from attrlens import AttrlensError
from attrlens.data import fetch as fetching
from attrlens.data.manifests import CORNERS, manifests, read_index
from attrlens.data.sources import load_images
from attrlens.paths import MANIFESTS, inside


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves ``files``. Each of ``faults`` spoils one answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(self.path).removeprefix("/owner/repo/abc/")
            server.requests.append(path)
            content, fault = server.files[path], server.faults.pop() if server.faults else None
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write({"cut": content[:5], "wrong": content[::-1], None: content}[fault])

        def log_message(self, *_):
            pass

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
    server.url = f"http://127.0.0.1:{server.server_port}"
    (tmp_path / "sources.csv").write_text("source,repository,commit\ns,owner/repo,abc\n")
    monkeypatch.setattr(fetching, "LISTS", tmp_path)
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    monkeypatch.setenv("ATTRLENS_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()


def test_a_broken_download_is_retried_and_a_whole_one_is_kept(server, cli):
    server.offer("pacs", "test/a b/1.png", "PACS/a b#é/1.png")
    server.faults += ["cut", "wrong"]
    for _ in range(2):
        assert cli("fetch", "pacs", "--mirror", server.url)[0] == 0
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
