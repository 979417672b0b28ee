"""A real server on a small survey: two sites, each with two dated recordings."""

import time
from pathlib import Path

import pytest
import requests
from sounds import generate_recording, write_audio

from audiofew.web.project import Project
from audiofew.web.server import Server

EVENTS = [(1, "chirp"), (3, "whistle"), (5, "chirp"), (7, "buzz"), (9, "chirp")]
RECORDING_IDS = [f"{site}/20260501_0{h}0000.wav" for site in ("east", "west") for h in (5, 6)]


class Client:
    """Calls the API with the token."""

    def __init__(self, origin, token):
        self.origin, self.headers = origin, {"Authorization": f"Bearer {token}"}

    def send(self, method, path, json=None, data=None, **query):
        url = f"{self.origin}/api/{path}"
        return requests.request(
            method, url, params=query, json=json, data=data, headers=self.headers
        )

    def call(self, *arguments, **options):
        response = self.send(*arguments, **options)
        assert response.ok, response.text
        is_json = response.headers.get("content-type") == "application/json"
        return response.json() if is_json else response.content

    def get_error(self, *arguments, **options):
        response = self.send(*arguments, **options)
        assert response.status_code in (400, 404), response.text
        return response.json()["message"]

    def add_box(self, **fields):
        box = {"id": "a", "recording": RECORDING_IDS[0], "start": 1, "end": 1.6, "label": "chirp"}
        self.call("POST", "boxes", box | fields)

    def list_boxes(self, recording=RECORDING_IDS[0]):
        return self.call("GET", "boxes", recording=recording)

    def run_job(self, kind, path, json=None, **query):
        self.call("POST", path, json, **query)
        while (job := self.call("GET", "status")["jobs"][kind])["state"] == "running":
            time.sleep(0.05)
        return job


@pytest.fixture(scope="session")
def survey_directory(tmp_path_factory):
    """The recordings. Tests only read them."""
    directory = tmp_path_factory.mktemp("web") / "field"
    for index, name in enumerate(RECORDING_IDS):
        events = [(start + index / 10, kind) for start, kind in EVENTS]
        write_audio(directory / name, generate_recording(events, 12, noise=0.01 + index / 1000))
    return directory


@pytest.fixture
def root(survey_directory):
    return survey_directory


@pytest.fixture
def project(root):
    with Project(root, Path("project")) as project:
        yield project


@pytest.fixture
def server(project):
    server = Server(project, port=0)
    with server.run_in_thread():
        yield server


@pytest.fixture
def client(server):
    return Client(server.origin, server.token)


@pytest.fixture
def recording_id():
    """The first recording, in which `Client.add_box` marks the first chirp."""
    return RECORDING_IDS[0]
