import hashlib
import io
import threading
import time
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

import tierra
from tierra.protocol import published


@pytest.fixture
def site():
    """What the mirror was asked, and the Retry-After of each 429 that it has yet to send."""
    return SimpleNamespace(requests=[], refusals=[])


@pytest.fixture
def mirror(tmp_path, monkeypatch, site):
    """A loopback server with small files, pinned in place of the published ones."""

    def serve(item, content):
        (path := tmp_path / "site" / item.record / "files" / item.name).parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_bytes(content)
        return replace(
            item,
            size=len(content),
            md5=hashlib.md5(content).hexdigest(),
            sha256=hashlib.sha256(content).hexdigest(),
        )

    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(f"data/{published.PRISM_MEMBER}", b"prism")
    monkeypatch.setattr(
        published, "ARCHIVES", {name: serve(item, name.encode()) for name, item in published.ARCHIVES.items()}
    )
    monkeypatch.setattr(published, "PRISM_ARCHIVE", serve(published.PRISM_ARCHIVE, stream.getvalue()))
    monkeypatch.setattr(published, "PRISM_SHA256", hashlib.sha256(b"prism").hexdigest())
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            site.requests.append((self.path.rpartition("/")[2], self.headers["User-Agent"], time.monotonic()))
            if site.refusals and "photochem" in self.path:
                self.send_response(429)
                self.send_header("Retry-After", site.refusals.pop())
                self.end_headers()
            else:
                super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_fetch_verifies_what_it_downloads(mirror, tmp_path, command, monkeypatch):
    assert [path.read_bytes() for path in tierra.fetch(tmp_path / "data", base_url=mirror)[:3]] == [
        b"rcte",
        b"photochemical",
        b"prism",
    ]
    served = tmp_path / "site/7236759/files/photochem_cloud_free.zip"
    words = ("fetch", "--base-url", mirror, "--output", tmp_path / "bad")
    served.write_bytes(b"photochemicaL")
    assert "failed its check" in command(*words)[1]
    served.unlink()
    status, printed = command(*words)
    assert status == 2
    assert "404" in printed
    served.write_bytes(b"photochemical")
    monkeypatch.setattr(published, "PRISM_SHA256", "0" * 64)
    assert "pinned SHA-256" in command(*words)[1]
    assert not (tmp_path / "bad").exists()


def test_fetch_names_itself_and_waits_as_long_as_it_is_asked(mirror, site, tmp_path):
    site.refusals.append("1")
    tierra.fetch(tmp_path / "data", base_url=mirror)
    assert {agent for _, agent, _ in site.requests} == {f"tierra/{tierra.__version__}"}
    refused, repeated = (when for name, _, when in site.requests if "photochem" in name)
    assert repeated - refused >= 1


def test_verified_files_outlive_a_failure(mirror, site, tmp_path):
    served = tmp_path / "site/7236759/files/photochem_cloud_free.zip"
    served.unlink()
    with pytest.raises(tierra.InputError, match="kept in"):
        tierra.fetch(tmp_path / "data", base_url=mirror)
    served.write_bytes(b"photochemical")
    assert len(tierra.fetch(tmp_path / "data", base_url=mirror)) == 4
    assert sum("RCTE" in name for name, _, _ in site.requests) == 1
    assert {path.name for path in tmp_path.iterdir()} == {"site", "data"}
