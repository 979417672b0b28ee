"""Downloads from a loopback server that behaves as Zenodo does."""

import hashlib
import io
import shutil
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import fakes
import pytest
import requests
from helpers import (
    SHORT_RUN,
    assert_fails_on_full_disk,
    get_error_message,
    run_cli,
    run_fit,
    run_until_killed,
)

from audiofew import InputError
from audiofew.datasets import download
from audiofew.datasets.download import Archive, RetryPolicy, fetch_archive
from audiofew.datasets.esc50 import ESC50
from audiofew.datasets.extraction import extract_archives
from audiofew.utils import dependencies


class ArchiveHandler(BaseHTTPRequestHandler):
    """Sends `server.errors` first, and cuts each next body to one of `server.body_limits`."""

    def do_GET(self):
        server = self.server
        if self.headers["User-Agent"].startswith("python-requests"):
            return self.send_error(403)
        if server.errors:
            status, retry_after = server.errors.pop(0)
            self.send_response(status)
            if retry_after:
                self.send_header("Retry-After", retry_after)
            return self.end_headers()
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.supports_range else 0
        server.offsets.append(offset)
        body = server.content[offset:]
        self.send_response(416 if not body else 206 if offset else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.body_limits.pop(0)] if server.body_limits else body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def zip_content(tmp_path_factory):
    directory = tmp_path_factory.mktemp("zip")
    fakes.write_esc50(directory / "in/ESC-50-33c8ce9")
    return Path(shutil.make_archive(directory / "esc", "zip", directory / "in")).read_bytes()


@pytest.fixture
def delays(monkeypatch):
    """Records the downloader's waits instead of sleeping."""
    recorded = []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=recorded.append))
    return recorded


@pytest.fixture
def server(zip_content, delays, tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), ArchiveHandler) as server:
        server.content, server.supports_range = zip_content, True
        server.errors, server.body_limits, server.offsets = [], [], []
        server.archive = Archive("esc.zip", f"http://127.0.0.1:{server.server_port}/esc.zip")
        monkeypatch.setattr(ESC50, "list_archives", lambda _: [server.archive])
        monkeypatch.setattr(ESC50, "size", 300)
        monkeypatch.setenv("AUDIOFEW_DATA", str(tmp_path / "data"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_esc50_archive_is_pinned():
    (archive,) = ESC50().list_archives()
    assert archive.url.endswith("/33c8ce9eb2cf0b1c2f8bcf322eb349b6be34dbb6.zip")
    assert archive.md5 == "071b44018315e034b2c6e8064543d19c"


def test_fit_downloads_by_default_and_only_once(server, capsys):
    assert run_fit("--config=proto_net", *SHORT_RUN, "--model.encoder.channels=[4,4,4]")["test"]
    assert "Downloading esc.zip" in capsys.readouterr().err
    run_cli("download", "ESC-50")
    assert server.offsets == [0]
    assert [path.name for path in Path("data").iterdir()] == ["ESC-50"]


def test_fetch_archive_sends_own_user_agent(server, tmp_path):
    assert requests.get(server.archive.url, timeout=10).status_code == 403
    assert fetch_archive(server.archive, tmp_path).read_bytes() == server.content


def test_fetch_archive_waits_for_retry_after(server, delays, tmp_path):
    past_date = "Wed, 21 Oct 2015 07:28:00 GMT"
    server.errors = [(429, "60"), (429, past_date), (503, None), (429, "soon")]
    assert fetch_archive(server.archive, tmp_path).read_bytes() == server.content
    assert delays == [60, 0, 2, 4]


@pytest.mark.parametrize(
    ("errors", "delay_count"), [([(404, None)], 0), ([(429, "86400")], 0), ([(429, "1")] * 20, 9)]
)
def test_download_stops_at_persistent_error(server, delays, errors, delay_count):
    server.errors = list(errors)
    assert f"HTTP {errors[0][0]}" in get_error_message("download", "esc50")
    assert len(delays) == delay_count


def test_fetch_archive_retries_while_there_is_progress(server, tmp_path):
    server.body_limits = [1000, 0, 0] * 10
    assert fetch_archive(server.archive, tmp_path).read_bytes() == server.content
    assert server.offsets[-1] == 10_000


def test_download_resumes_in_later_run(server):
    server.body_limits = [2**17, 0, 0, 0]
    assert "Run again to continue" in get_error_message("download", "esc50")
    assert not Path("data/ESC-50").exists()
    run_cli("download", "esc50")
    assert server.offsets == [0, *[2**17] * 4]
    assert len(ESC50().manifest()) == 300


def test_fetch_archive_restarts_without_range_support(server, tmp_path):
    server.supports_range, server.body_limits = False, [2**17]
    assert fetch_archive(server.archive, tmp_path).read_bytes() == server.content


def test_fetch_archive_does_not_count_restarts_as_progress(server, tmp_path):
    server.supports_range, server.body_limits = False, [1000] * 50
    with pytest.raises(download.TRANSFER_ERRORS):
        fetch_archive(server.archive, tmp_path, RetryPolicy(max_connection_failures=2))
    assert len(server.offsets) == 3


def test_fetch_archive_keeps_complete_partial_file(server, tmp_path):
    Path("esc.zip.partial").write_bytes(server.content)
    archive = server.archive._replace(md5=hashlib.md5(server.content).hexdigest())
    assert fetch_archive(archive, tmp_path).read_bytes() == server.content


def test_fetch_archive_discards_wrong_checksum(server, tmp_path):
    with pytest.raises(InputError, match="MD5"):
        fetch_archive(server.archive._replace(md5="0" * 32), tmp_path)
    assert not list(tmp_path.glob("esc*"))


@pytest.mark.parametrize("fault", ["web page", "corrupt bytes", "too few clips"])
def test_download_discards_invalid_content(server, fault, zip_content, monkeypatch):
    with monkeypatch.context() as patch:
        if fault == "too few clips":
            patch.setattr(ESC50, "size", 2000)
        elif fault == "web page":
            server.content = b"<html>"
        else:
            server.content = zip_content[:9000] + bytes(50) + zip_content[9050:]
        assert "discarded" in get_error_message("download", "esc50")
    assert not Path("data/ESC-50").exists()
    server.content = zip_content
    run_cli("download", "esc50")


def test_download_refuses_split_zip_without_library_before_any_request(server, monkeypatch):
    volume = server.archive._replace(file_name="esc.z01")
    monkeypatch.setattr(ESC50, "list_archives", lambda _: [volume, server.archive])
    monkeypatch.setattr(dependencies, "find_spec", lambda name: None)
    assert "needs stream_unzip" in get_error_message("download", "esc50")
    assert not server.offsets


def test_download_error_explains_manual_installation(server, tmp_path):
    server.shutdown()
    server.server_close()
    message = get_error_message("fit", "--config=proto_ha")
    assert str(tmp_path / "data/ESC-50") in message
    assert server.archive.url in message
    assert not Path("runs").exists()


def test_download_is_skipped_if_forbidden_or_root_is_in_use(server):
    message = get_error_message("fit", "--config=proto_ha", "--data.download=false")
    assert "meta/esc50.csv" in message
    path = fakes.write_sound(Path("mine/a.wav"))
    assert "--data.root" in get_error_message("fit", "--config=proto_ha", "--data.root=mine")
    assert "not a directory" in get_error_message("download", "esc50", "--root", path)
    assert not server.offsets
    assert list(Path("mine").iterdir()) == [path]


def test_extract_archives_stays_within_output_directory(tmp_path):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("../outside", "x")
    with tarfile.open("a.tar.gz", "w:gz") as archive:
        link = tarfile.TarInfo("up")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("up/outside"), io.BytesIO())
    for name in ("a.zip", "a.tar.gz"):
        with pytest.raises(InputError, match=f"{name} cannot be extracted"):
            extract_archives([Path(name)], tmp_path / "in")
    assert not Path("outside").exists()


@pytest.mark.parametrize("run_with_fault", [assert_fails_on_full_disk, run_until_killed])
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")  # the server has a thread
def test_download_completes_after_fault(server, run_with_fault, capsys):
    run_with_fault("download", "esc50")
    run_cli("download", "esc50")
    ESC50().check_complete()
    assert [path.name for path in Path("data").iterdir()] == ["ESC-50"]
