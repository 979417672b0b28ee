"""Who may use the server, and what it reads."""

import http.client
import os
import shutil
from pathlib import Path

import pytest
import requests
from sounds import generate_sound, write_audio

from audiofew.web.guard import MAX_UPLOAD_BYTES


@pytest.fixture
def root(survey_directory):
    return Path(shutil.copytree(survey_directory, "field")).resolve()


def test_api_answers_401_without_the_token(server):
    paths = "", "/", "/status", "/recordings", "/boxes", "/report/events", "/unknown/path"
    for path in paths:
        for method in "GET", "POST", "PATCH", "OPTIONS":
            assert requests.request(method, f"{server.origin}/api{path}").status_code == 401
    url = f"{server.origin}/api/status"
    assert requests.get(url, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert requests.get(url, params={"token": "é"}).status_code == 401
    assert requests.get(url, params={"token": server.token}).status_code == 200


def test_guard_checks_host_and_origin(server, client):
    def get_status_code(path, **headers):
        return requests.get(server.origin + path, headers=client.headers | headers).status_code

    for path in "/", "/api/status":
        assert get_status_code(path, Origin=server.origin) == 200
        assert get_status_code(path, Host="localhost:9000") == 200
        for host in "example.test", "localhost.example.test", "127.0.0.1@example.test":
            assert get_status_code(path, Host=host) == 403
        for origin in "http://example.test", "null", "http://127.0.0.1:1":
            assert get_status_code(path, Origin=origin) == 403


def test_page_has_no_token_and_allows_no_other_source(server):
    response = requests.get(server.origin)
    assert server.token not in response.text
    assert "default-src 'self'" in response.headers["Content-Security-Policy"]


def test_launch_url_works_once(server):
    url = server.create_launch_url()
    assert [requests.get(url).url for _ in range(2)] == [server.url, f"{server.origin}/"]


def test_guard_refuses_a_large_upload_before_reading_it(server, client):
    connection = http.client.HTTPConnection(server.origin.removeprefix("http://"))
    headers = client.headers | {"Content-Length": str(MAX_UPLOAD_BYTES + 1)}
    connection.request("POST", "/api/uploads?name=a.wav", headers=headers)
    response = connection.getresponse()
    assert (response.status, b"200 MB" in response.read()) == (413, True)
    connection.close()


def test_server_reads_nothing_outside_the_directory(root, client, recording_id):
    secret = write_audio("outside/secret.wav", generate_sound("buzz")).resolve()
    (root / "file.wav").symlink_to(secret)
    (root / "directory").symlink_to(secret.parent)
    listing = client.call("GET", "recordings")
    assert (len(listing["recordings"]), len(listing["problems"])) == (4, 2)
    (root / recording_id).unlink()
    (root / recording_id).symlink_to(secret)  # after it was listed
    for name in (
        "../outside/secret.wav",
        str(secret),
        "file.wav",
        "directory/secret.wav",
        recording_id,
    ):
        assert client.send("GET", "audio", recording=name, start=0, end=0.1).status_code == 404


def test_upload_stays_in_the_project_and_replaces_nothing(project, client):
    content = write_audio("clip.wav", generate_sound("buzz")).read_bytes()
    for name in "../../clip.wav", "C:\\clip.wav":
        client.call("POST", "uploads", data=content, name=name)
    assert "notes.wav: cannot be decoded" in client.get_error(
        "POST", "uploads", data=b"text", name="notes.wav"
    )
    assert "extension" in client.get_error("POST", "uploads", data=content, name="page.html")
    assert sorted(os.listdir(project.directory / "uploads")) == ["clip (2).wav", "clip.wav"]


def test_upload_of_a_playlist_reads_no_other_file(client):
    write_audio("secret.wav", generate_sound("buzz"))
    playlist = b"ffconcat version 1.0\nfile secret.wav\n"
    assert "list.mp4" in client.get_error("POST", "uploads", data=playlist, name="list.mp4")


def test_library_serves_unusual_file_names(root, client, recording_id):
    for name in b"caf\xe9.wav", b"100% <b>&#.wav":
        shutil.copy(root / recording_id, root / os.fsdecode(name))
    (root / "broken.wav").write_text("not audio")
    for entry in client.call("GET", "recordings")["recordings"]:
        if entry["name"] == "broken.wav":
            assert "cannot be decoded" in client.get_error(
                "GET", "recording", recording=entry["id"]
            )
        else:
            client.add_box(id=entry["id"], recording=entry["id"])
    assert client.call("GET", "boxes/export").count(b"chirp") == 6
