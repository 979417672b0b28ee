import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from helpers import ROOT, limit_file_size

from audiofew import InputError
from audiofew.annotations import Event
from audiofew.survey.decisions import Decision, Verdict, match_decisions
from audiofew.survey.store import DecisionStore

WRITER = """
import itertools, sys
from audiofew.annotations import Event
from audiofew.survey.store import DecisionStore
store = DecisionStore("shared.sqlite")
for index in itertools.count():
    store.accept(Event("a.wav", index, index + 1, sys.argv[1]))
    print(index, flush=True)
"""


def create_event(start=1.0, file="a.wav", label="owl"):
    return Event(os.path.abspath(file), start, start + 1, label, 0.7, 300.0, 900.0, 2)


def test_store_keeps_the_history_and_the_last_decision():
    store, first, second = DecisionStore("d.sqlite"), create_event(1), create_event(5)
    store.accept(first)
    store.reject(second)
    store.relabel(first, " Fox ")
    store.undo(second)
    reopened = DecisionStore("d.sqlite")
    assert [d[:3] for d in reopened.read_decisions()] == [(first, Verdict.RELABEL, "Fox")]
    assert [d.verdict for d in reopened.read_history()] == ["accept", "reject", "relabel", "undo"]


@pytest.mark.parametrize(("new_label", "verdict"), [("OWL", "accept"), ("?", "unsure")])
def test_relabel_with_the_same_or_an_uncertain_label_changes_the_verdict(new_label, verdict):
    store = DecisionStore("d.sqlite")
    store.relabel(create_event(), new_label)
    assert store.read_decisions()[0][1:3] == (verdict, "")


@pytest.mark.parametrize(
    "invalid",
    [
        Decision(create_event(), "maybe"),
        Decision(create_event(), Verdict.RELABEL, "unknown"),
        Decision(create_event(), Verdict.RELABEL),
        Decision(create_event(float("nan")), Verdict.ACCEPT),
        Decision(create_event()._replace(file=""), Verdict.ACCEPT),
    ],
)
def test_add_stores_nothing_if_one_decision_is_invalid(invalid):
    store = DecisionStore("d.sqlite")
    with pytest.raises(InputError):
        store.add([Decision(create_event(9), Verdict.ACCEPT), invalid])
    assert store.read_history() == []


def test_store_can_be_moved_with_or_without_the_recordings():
    name = os.fsdecode(b"caf\xe9'; --.wav")
    DecisionStore("old/d.sqlite").accept(create_event(file=f"old/{name}"))
    Path("old", name).touch()
    shutil.copy("old/d.sqlite", "alone.sqlite")
    assert DecisionStore("alone.sqlite").read_decisions()[0].event == create_event(1, f"old/{name}")
    Path("old").rename("new")
    assert DecisionStore("new/d.sqlite").read_decisions()[0].event == create_event(1, f"new/{name}")


def test_store_finds_moved_recordings_below_its_root():
    DecisionStore("d.sqlite", root="old").accept(create_event(file="old/a.wav"))
    Path("new").mkdir()
    Path("new/a.wav").touch()
    (decision,) = DecisionStore("d.sqlite", root="new").read_decisions()
    assert decision.event == create_event(file="new/a.wav")


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 2", "format 2"), ("PRAGMA application_id = 0", "not one of review")],
)
def test_store_refuses_other_databases(statement, message):
    DecisionStore("d.sqlite")
    with closing(sqlite3.connect("d.sqlite")) as connection:
        connection.execute(statement)
    with pytest.raises(InputError, match=message):
        DecisionStore("d.sqlite")


def test_store_leaves_another_file_unchanged():
    Path("notes.txt").write_text("file,start,end\n" * 20)
    with pytest.raises(InputError, match=r"notes\.txt"):
        DecisionStore("notes.txt")
    assert Path("notes.txt").read_text() == "file,start,end\n" * 20


def test_store_keeps_earlier_decisions_on_a_full_disk():
    store = DecisionStore("d.sqlite")
    store.accept(create_event())
    with limit_file_size(store.path.stat().st_size + 2000), pytest.raises(InputError):
        store.add(Decision(create_event(start), Verdict.REJECT) for start in range(500))
    assert [d.verdict for d in store.read_history()] == ["accept"]


def test_concurrent_writers_that_are_killed_lose_no_decision():
    commands = {label: [sys.executable, "-c", WRITER, label] for label in ("owl", "fox")}
    writers = {k: subprocess.Popen(c, stdout=subprocess.PIPE) for k, c in commands.items()}
    confirmed = set()
    try:
        for label, writer in writers.items():
            confirmed |= {(label, int(writer.stdout.readline())) for _ in range(20)}
    finally:
        for label, writer in writers.items():
            writer.kill()
            with writer:
                confirmed |= {(label, int(line)) for line in writer.stdout}
    assert [writer.returncode for writer in writers.values()] == [-signal.SIGKILL] * 2
    stored = {(d.event.label, d.event.start) for d in DecisionStore("shared.sqlite").read_history()}
    assert confirmed <= stored
    assert len(stored - confirmed) <= 2


def test_format_1_opens_whole():
    shutil.copy(ROOT / "tests/formats/decisions/1.sqlite", "d.sqlite")
    Path("a.wav").touch()
    store = DecisionStore("d.sqlite")
    history = store.read_history()
    assert [d.verdict for d in history] == ["accept", "reject", "relabel", "unsure", "undo"]
    assert {(d.source, d.time.year) for d in history} == {("fixture", 2027)}
    assert [d[:3] for d in store.read_decisions()] == [
        (create_event(2), "reject", ""),
        (create_event(3), "relabel", "Kauz ♂"),
        (create_event(4), "unsure", ""),
    ]


def test_match_decisions_tolerates_small_shifts_only():
    decision = Decision(create_event(), Verdict.ACCEPT)
    events = [create_event(1.1), create_event(1.4), create_event(label="fox"), create_event(1, "b")]
    assert match_decisions(events, [decision]) == [decision, None, None, None]
