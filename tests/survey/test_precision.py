import csv
from pathlib import Path

import numpy as np
import pytest
from helpers import get_error_message, run_cli
from hypothesis import given
from hypothesis import strategies as st
from sounds import generate_recording, write_audio

from audiofew.annotations import Event
from audiofew.annotations.writing import format_events
from audiofew.survey.decisions import Decision, Verdict
from audiofew.survey.precision import estimate_precision, find_thresholds
from audiofew.survey.sampling import draw_sample
from audiofew.survey.store import DecisionStore


def create_events(probabilities, file="a.wav"):
    return [
        Event(file, index / 4, index / 4 + 0.2, "owl", round(float(probability), 4))
        for index, probability in enumerate(probabilities)
    ]


def decide(events, is_correct):
    return [Decision(e, Verdict.ACCEPT if is_correct(e) else Verdict.REJECT) for e in events]


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@given(st.lists(st.floats(-1, 2), max_size=60), st.integers(1, 40), st.randoms())
def test_draw_sample_is_nested_and_independent_of_order_and_directory(probabilities, size, random):
    events = create_events(probabilities)
    sample = draw_sample(events, size)
    assert len(set(sample)) == min(size, len(events))
    moved = [e._replace(file="moved/a.wav") for e in random.sample(events, len(events))]
    assert [e[1:] for e in draw_sample(moved, size + 5)[:size]] == [e[1:] for e in sample]


def test_estimate_of_a_fully_reviewed_table_is_exact():
    events = create_events(np.linspace(0.55, 0.98, 44))
    estimates = estimate_precision(events, decide(events, lambda e: e.probability >= 0.7))
    assert [e.threshold for e in estimates] == [0.55, 0.6, 0.7, 0.8, 0.9, 0.95]
    assert estimates[0][2:] == pytest.approx((44, 44, *[29 / 44] * 3, 29, 29, 29))
    assert find_thresholds(estimates, 0.9)["owl"].threshold == 0.7


def test_interval_of_one_stratum_is_nearly_clopper_pearson():
    events = create_events([0.75] * 5000)
    sample = draw_sample(events, 50)
    (estimate,) = estimate_precision(events, decide(sample, lambda e: e in sample[:40]))
    assert estimate[4:7] == pytest.approx((0.8, 0.663, 0.900), abs=0.005)
    assert find_thresholds([estimate], 0.7) == {"owl": None}


@pytest.mark.parametrize("exponent", [0.03, 1, 4])
def test_interval_covers_the_truth(exponent):
    generator = np.random.default_rng(0)
    events = create_events(generator.beta(0.6, 0.6, 300))
    correct = {e for e in events if generator.random() < e.probability**exponent}
    coverage = []
    for seed in range(40):
        decisions = decide(draw_sample(events, 50, seed=seed), correct.__contains__)
        for estimate in estimate_precision(events, decisions, seed):
            count = sum(e.probability >= estimate.threshold for e in correct)
            coverage.append(estimate.corrected_count_low <= count <= estimate.corrected_count_high)
    assert np.mean(coverage) >= 0.93


def test_estimate_ignores_decisions_outside_the_sample():
    events = create_events(np.linspace(0.5, 1, 2000))
    sampled = decide(draw_sample(events, 40), lambda e: True)
    others = decide(draw_sample(events, 2000)[100:200], lambda e: False)
    assert estimate_precision(events, others + sampled) == estimate_precision(events, sampled)


def test_skipped_and_unsure_events_widen_the_interval():
    events = create_events([0.75] * 40)
    decisions = decide(draw_sample(events, 40), lambda e: True)
    decisions[3] = decisions[3]._replace(verdict=Verdict.UNSURE)
    del decisions[5]
    (estimate,) = estimate_precision(events, decisions)
    assert (estimate.reviewed_count, *estimate[-2:]) == (38, 38, 40)


def test_precision_command_reads_a_table_as_a_spreadsheet_saves_it(capsys):
    write_audio("site/a.wav", generate_recording([], 3))
    events = create_events([0.55] * 6 + [0.97] * 6, "site/a.wav")
    Path("events.csv").write_text(format_events(events, "csv", {}))
    arguments = "precision", "events.csv", "--directory=check"
    run_cli(*arguments, "--sample_size=4")
    run_cli(*arguments)
    run_cli(*arguments)
    assert "sample2.csv has 8 clip(s)" in capsys.readouterr().out
    for table in Path("check/sample1.csv"), Path("check/sample2.csv"):
        rows = read_rows(table)
        for row in rows:
            assert Path("check", row["clip"]).is_file()
            row["decision"] = "Yes" if float(row["start"]) >= 1 else "n"
            row |= {column: row[column].replace(".", ",") for column in ("start", "end")}
        lines = [map(str.title, rows[0]), *(row.values() for row in reversed(rows))]
        table.write_text("".join(";".join(line) + "\r\n" for line in lines), "utf-8-sig")
    run_cli(*arguments, "--min_precision=0.9", "--output=precision.csv", "--plot=precision.png")
    assert "owl: threshold 0.95" in capsys.readouterr().out
    assert [row["corrected_count"] for row in read_rows("precision.csv")] == ["8.0", "6.0"]
    assert Path("precision.png").read_bytes().startswith(b"\x89PNG")

    store = DecisionStore("check/decisions.sqlite")
    store.accept(events[0])  # an unchanged table does not override a later decision
    run_cli(*arguments)
    assert "9 to 9" in capsys.readouterr().out
    table.write_text(table.read_text().replace("Yes", "yy", 1))
    assert "sample2.csv, line" in get_error_message(*arguments)
    assert len(store.read_history()) == 13


def test_precision_command_names_missing_recordings():
    write_audio("site/a.wav", generate_recording([], 1))
    Path("events.csv").write_text(format_events(create_events([0.9], "/old/site/a.wav"), "csv", {}))
    assert "--recordings" in get_error_message("precision", "events.csv", "--directory=check")
    run_cli("precision", "events.csv", "--directory=check", "--recordings=site")
    assert read_rows("check/sample1.csv")[0]["file"] == "../site/a.wav"
