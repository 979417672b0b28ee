"""What a project stores, and the `serve` command."""

import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import requests
from helpers import ROOT, run_cli

from audiofew.errors import InputError
from audiofew.web import project as project_module
from audiofew.web.project import Project
from audiofew.web.server import Server

FORMAT_1 = ROOT / "tests/formats/project-1"


def test_serve_loses_nothing_when_it_is_killed(root, recording_id):
    command = [sys.executable, "-m", "audiofew", "serve", root, "--project=work", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            output = "".join(process.stdout.readline() for _ in range(3))
            origin, query = re.search(r"(http://127\.0\.0\.1:\d+)/(\?token=\S+)", output).groups()
            box = {"id": "a", "recording": recording_id, "start": 1, "end": 2, "label": "wren"}
            requests.post(f"{origin}/api/boxes{query}", json=box).raise_for_status()
            with pytest.raises(InputError, match="open in another server"):
                Project(root, Path("work"))
        finally:
            process.kill()
    assert str(Path("work").resolve()) in output
    with Project(root, Path("work")) as project:
        assert [box.label for box in project.boxes.list_boxes()] == ["wren"]


def test_serve_generates_the_demo(monkeypatch, capsys):
    monkeypatch.setattr(project_module, "get_projects_directory", lambda: Path("data/projects"))
    monkeypatch.setattr(Server, "run", lambda server: server._socket.close())
    run_cli("serve", "--demo", "--port=0")
    assert len(list(Path("data/demo").rglob("*.flac"))) == 25
    assert re.search(r"saved in: .*projects.demo-", capsys.readouterr().out)


def test_serve_refuses_unusable_options(root, server):
    port = server.origin.rpartition(":")[2]
    cases = {
        "missing is not a directory": ["missing"],
        "--project .* holds other files": [root, "--project", root],
        f"--port {port} cannot be used": [root, "--project=other", "--port", port],
    }
    for message, arguments in cases.items():
        with pytest.raises(SystemExit, match=message):
            run_cli("serve", *arguments)


def test_project_opens_format_1_with_moved_recordings(root, recording_id):
    with Project(root, Path(shutil.copytree(FORMAT_1, "work"))) as project:
        (box,) = project.boxes.list_boxes()
        assert (box.recording, box.start, box.high, box.label) == (recording_id, 1, 4000, "chirp")
        assert [card.verdict for card in project.store.read_page("sample", 1).cards[:2]] == [
            "accept",
            None,
        ]
        report = project.create_report()
        assert report.thresholds == {"chirp": 0.7}
        assert len(report.events) == 12
        assert report.estimates[0].reviewed_count == 1
        assert all(Path(decision.event.file).is_relative_to(root) for decision in report.decisions)


def test_project_refuses_a_newer_format(root):
    shutil.copytree(FORMAT_1, "work")
    with closing(sqlite3.connect("work/project.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match=r"has format 2.*Upgrade"):
        Project(root, Path("work"))
