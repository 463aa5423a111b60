"""The downloader, against a server on loopback."""

import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from recsweep import InputError, load_data
from recsweep.data.datasets.download import DATA_SETS, RemoteFile, fetch_catalogue, fetch_file


def make_archive():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as files:
        files.writestr("ml/u.data", "1\t2\t5\t881250949\n")
        files.writestr("ml/u.item", "2|Up\n")
    return out.getvalue()


ARCHIVE = make_archive()


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(ARCHIVE)))
        self.end_headers()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Publisher)
    server.requests, server.status, server.content = 0, 200, ARCHIVE
    url = f"http://127.0.0.1:{server.server_port}/ml.zip"
    checksum = f"md5:{hashlib.md5(ARCHIVE).hexdigest()}"
    remotes = [
        RemoteFile("log", checksum, url, "ml/u.data"),
        RemoteFile("catalogue", checksum, url, "ml/u.item"),
    ]
    monkeypatch.setitem(DATA_SETS, "ml-100k", remotes)
    monkeypatch.setenv("RECSWEEP_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_downloads_once(publisher, capsys):
    for _ in range(2):
        data = load_data("ml-100k")
        assert (data.name, data.histories.ratings.tolist()) == ("ml-100k", [5])
    assert fetch_catalogue("ml-100k").read_text() == "2|Up\n"
    assert publisher.requests == 1
    printed = capsys.readouterr()
    assert (printed.out, "100%" in printed.err) == ("", True)


@pytest.mark.parametrize(
    ("status", "content", "message"),
    [(404, b"", "Not Found"), (200, ARCHIVE[::-1], "checksum"), (200, ARCHIVE[:9], "Can.t")],
    ids=["missing", "altered", "cut short"],
)
def test_a_bad_download_is_not_kept(publisher, tmp_path, status, content, message):
    publisher.status, publisher.content = status, content
    with pytest.raises(InputError, match=message):
        load_data("ml-100k")
    assert not list(tmp_path.iterdir())


def test_offline_the_message_says_where_to_put_the_file(publisher, tmp_path):
    publisher.shutdown()
    publisher.server_close()
    with pytest.raises(InputError, match=r"Can't download http://127.*put it at") as raised:
        load_data("ml-100k")
    place = tmp_path / "ml.zip"
    assert str(raised.value).endswith(str(place))
    place.write_bytes(b"something else")
    with pytest.raises(InputError, match="differs from the publisher's"):
        load_data("ml-100k")
    place.write_bytes(ARCHIVE)
    assert list(load_data("ml-100k").item_ids) == ["2"]


def test_a_git_blob_id_as_checksum(publisher, tmp_path):
    (tmp_path / "hello").write_bytes(b"hello\n")
    url = f"http://127.0.0.1:{publisher.server_port}/hello"
    assert (
        fetch_file(RemoteFile("log", "git:ce013625030ba8dba906f756967f9e9ca394464a", url))
        == tmp_path / "hello"
    )
