"""A survey through the API, compared with the commands."""

import io
import shutil
import zipfile
from pathlib import Path

from helpers import run_cli
from sounds import generate_sound, write_audio

from audiofew.survey.decisions import Verdict
from audiofew.utils.hashing import get_file_state
from audiofew.web.project import Project
from audiofew.web.records import Box


def test_counts_equal_those_of_the_commands(root, client, monkeypatch):
    file_states = [get_file_state(path) for path in [root, *root.rglob("*")]]
    client.add_box()
    client.add_box(id="b", start=3, end=3.6, label="whistle")
    assert client.run_job("detection", "detection")["state"] == "done"
    client.run_job("sample", "sample", {"label": "chirp"})
    for index, card in enumerate(client.call("GET", "pages/sample/1")["cards"]):
        client.call("PATCH", f"cards/{card['id']}", {"verdict": "accept" if index else "reject"})
    for label in "chirp", "whistle":
        client.call("PUT", "threshold", {"label": label, "threshold": 0.7})
    zipfile.ZipFile(io.BytesIO(client.call("GET", "report/recognizer"))).extractall()

    monkeypatch.setenv("AUDIOFEW_CACHE", str(Path("empty-cache").resolve()))
    detect = "detect", "recognizer.safetensors", root
    run_cli(
        *detect, "--threshold=0.7", "--timestamps", "--output=events.csv", "--summary=summary.csv"
    )
    run_cli("activity", "events.csv", "--recordings", root, "--output=activity.csv")
    run_cli(*detect, "--threshold=0.2", "--output=candidates.csv")
    sample_size = f"--sample_size={index + 1}"
    run_cli(
        "precision", "candidates.csv", "--directory=project", sample_size, "--output=precision.csv"
    )

    for name in "events", "summary", "activity", "precision":
        assert client.call("GET", f"report/{name}") == Path(f"{name}.csv").read_bytes()
    event_count = len(Path("events.csv").read_text().splitlines()) - 1
    assert client.call("GET", "report")["event_count"] == event_count >= 12
    assert [get_file_state(path) for path in [root, *root.rglob("*")]] == file_states


def test_change_card_replaces_its_decision(project, client):
    client.add_box()
    client.run_job("review", "review")
    card = client.call("GET", "pages/review/1")["cards"][0]

    def change_card(**changes):
        client.call("PATCH", f"cards/{card['id']}", changes)
        return [(d.verdict, d.event.end, d.new_label) for d in project.decisions.read_decisions()]

    end = card["end"] - 0.1
    assert change_card(verdict="accept") == [(Verdict.ACCEPT, card["end"], "")]
    assert change_card(end=end) == [(Verdict.ACCEPT, end, "")]
    assert change_card(accepted_label="wren") == [(Verdict.RELABEL, end, "wren")]
    assert project.learner.get_review().refit_recognizer().classes == ["chirp", "wren"]
    assert change_card(verdict=None) == []


def test_detection_learns_from_uploads_and_does_not_count_them(client):
    assert "no example yet" in client.run_job("detection", "detection")["error"]
    content = write_audio("buzz.wav", generate_sound("buzz")).read_bytes()
    client.call("POST", "uploads", data=content, name="buzz.wav", label="buzz")
    assert client.run_job("detection", "detection")["state"] == "done"
    report = client.call("GET", "report")
    assert (report["recording_count"], report["event_count"]) == (4, 4)


def test_activity_leaves_out_what_was_not_searched_or_has_no_time(root, recording_id):
    shutil.copytree(root / "east", "field/east")
    shutil.copy(root / recording_id, "field/east/undated.wav")
    write_audio("field/east/20260501_070000.wav", generate_sound("buzz", rate=1000), 1000)
    with Project(Path("field"), Path("work")) as project:
        project.boxes.add_boxes(
            [Box(id="a", recording=recording_id, start=1, end=1.6, label="chirp")]
        )
        project.runs.detect(resume=False)
        report = project.create_report()
        counts = [
            (row.interval_start.hour, row.event_count) for row in report.compute_activity("1h")
        ]
    assert counts == [(5, 3), (6, 3)]
    assert [Path(r.file).name for r in report.recordings if r.error] == ["undated.wav"]
