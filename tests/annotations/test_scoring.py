import itertools
import random
from pathlib import Path

import pytest
from helpers import ROOT, get_error_message, run_cli
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from audiofew.annotations import Event
from audiofew.annotations.matching import match_events
from audiofew.annotations.metrics import compute_average_precision, compute_curve, evaluate_presence
from audiofew.annotations.scoring import Outcomes, evaluate_events, score_events

event_lists = st.lists(
    st.tuples(st.integers(0, 12), st.integers(1, 5), st.sampled_from([0.2, 0.5, 0.9])), max_size=5
).map(lambda rows: [Event("", start, start + length, "x", p) for start, length, p in rows])


@pytest.fixture
def run_score(capsys):
    """Writes both tables, and returns the cells of the output's last row after its name."""

    def run_score(reference, detections, *options):
        Path("reference.csv").write_text(reference)
        Path("detections.csv").write_text(detections)
        run_cli("score", "reference.csv", "detections.csv", *options)
        return capsys.readouterr().out.splitlines()[-1].split()[1:]

    return run_score


@given(event_lists, event_lists)
def test_match_events_finds_a_maximum_matching(reference, detected):
    def is_match(a, b):
        intersection = min(a.end, b.end) - max(a.start, b.start)
        return 10 * intersection >= 3 * (max(a.end, b.end) - min(a.start, b.start))

    fewer, more = sorted([reference, detected], key=len)
    orders = itertools.permutations(more, len(fewer))
    expected = max(sum(map(is_match, fewer, order)) for order in orders)
    assert sum(match_events(reference, detected, 0.3)) == expected


@given(event_lists, event_lists)
def test_compute_curve_equals_scoring_at_each_threshold(reference, detected):
    for outcomes in evaluate_events(reference, detected).values():
        for threshold, counts in compute_curve(outcomes):
            accepted = [event for event in detected if event.probability >= threshold]
            assert score_events(reference, accepted) == {"x": counts}


def test_compute_average_precision_matches_scikit_learn():
    generator = random.Random(0)
    true, false = ([round(generator.random() ** power, 1) for _ in range(40)] for power in (1, 2))
    expected = average_precision_score([1] * 40 + [0] * 40, true + false)
    assert compute_average_precision(Outcomes(true, false, 40)) == pytest.approx(expected)
    assert compute_average_precision(Outcomes(true, false, 80)) == pytest.approx(expected / 2)


def test_score_events_handles_many_millisecond_events_under_a_long_one():
    clicks = [Event("", index / 100, index / 100 + 0.002, "x") for index in range(10_000)]
    detected = [
        click._replace(start=click.start + shift, end=click.end + shift)
        for click, shift in zip(clicks, itertools.cycle([0.001, 0.0012]))
    ]
    assert score_events([Event("", 0, 100, "x"), *clicks], detected) == {"x": (5000, 5000, 5001)}


def test_score_events_skips_the_shots_and_the_uncertain_events():
    reference = [Event("a.csv", start, start + 1, "Q") for start in range(0, 16, 2)]
    reference.append(Event("a.csv", 20, 21, "?"))
    detected = [Event("x/a.wav", start, start + 1, "owl") for start in (0, 1, 8, 10, 10.2, 20, 30)]
    assert score_events(reference, detected, shots=5) == {"Q": (1, 2, 2)}
    assert score_events(reference, detected) == {"Q": (3, 3, 5)}


def test_score_events_separates_channels_only_if_both_sides_do():
    reference = [Event("", 1, 2, "x", channel=1), Event("", 3, 4, "x", channel=2)]
    swapped = [event._replace(channel=3 - event.channel) for event in reference]
    assert score_events(reference, swapped) == {"x": (0, 2, 2)}
    assert score_events(reference, [e._replace(channel=1) for e in reference]) == {"x": (2, 0, 0)}


def test_evaluate_presence_scores_recordings_and_windows():
    reference = [Event("a", 1, 4, "x"), Event("a", 9, 10, "?"), Event("b", 0, 3, "x")]
    detected = [Event("a", start, start + 1, "x", 0.6) for start in (0, 2, 7, 9)]
    assert evaluate_presence(reference, detected)["x"] == ([0.6], [], 2)
    assert evaluate_presence(reference, detected, window=3)["x"] == ([0.6], [0.6], 3)


def test_score_reads_directories_and_keeps_sites_and_classes_apart(capsys, caplog):
    for site in "A", "B":
        Path("truth", site).mkdir(parents=True)
    Path("truth/A/x.Table.1.selections.txt").write_text("start\tend\tlabel\n1\t2\tOwl\n")
    Path("truth/B/x.txt").write_text("1\t2\tfox\n")
    Path("found.csv").write_text("file,start,end,label\nr\\A\\x.WAV,1,2,owl\nr/A/x.WAV,1,2,fox\n")
    run_cli("score", "truth", "found.csv")
    assert capsys.readouterr().out.splitlines()[-1].split()[1:] == ["0.500"] * 3 + ["1"] * 3
    assert "truth/B/x.wav" in caplog.text
    Path("other.csv").write_text("file,start,end,label\nc.wav,1,2,owl\n")
    assert "none of the reference's files" in get_error_message("score", "truth", "other.csv")


def test_score_applies_label_column_to_each_table_that_has_it(run_score):
    table = "start,end,label,call\n1,2,{},song\n"
    assert run_score(table.format("owl"), table.format("fox"), "--label_column=call")[2] == "1.000"
    assert run_score(table.format("owl"), "1\t2\tsong", "--label_column=call")[2] == "1.000"
    message = get_error_message("score", "reference.csv", "detections.csv", "--label_column=x")
    assert "--label_column x is not a column" in message


def test_score_names_the_option_that_settles_a_header(run_score):
    assert run_score("a,b\n1,2", "1\t2\towl", "--columns=start=a", "--columns=end=b")[2] == "1.000"
    assert "--columns" in get_error_message("score", "reference.csv", "detections.csv")


def test_score_applies_the_threshold_to_confidence(run_score):
    detections = "start,end,label,Confidence{}\n1,2,owl,90\n5,6,owl,11"
    assert run_score("1\t2\towl", detections.format(" (%)"), "--threshold=0.5")[2] == "1.000"
    with pytest.raises(SystemExit, match="90 is not a probability"):
        run_score("1\t2\towl", detections.format(""), "--threshold=0.5")


def test_score_gives_curves_average_precision_and_presence(run_score):
    tables = "1\t2\towl\n7\t8\towl", "1\t2\towl\t0.9\n4\t5\towl\t0.8\n7\t8\towl\t0.3"
    row = run_score(*tables, "--threshold=0.5", "--average_precision", "--curve=curve.csv")
    assert row == ["0.500", "0.500", "0.500", "1", "1", "1", "0.833"]
    assert Path("curve.csv").read_text().splitlines()[3] == "owl,0.3,0.666667,1.0,0.8,2,1,0"
    assert run_score(*tables, "--presence", "--curve=curve.png")[3:] == ["1", "0", "0"]
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")
    assert run_score(*tables, "--window=3")[3:] == ["2", "1", "0"]


def test_documented_python_example_runs(capsys):
    Path("truth.txt").write_text("1\t2\towl")
    Path("events.csv").write_text("file,start,end,label,probability\na.wav,1,2,owl,0.7")
    page = (ROOT / "docs/annotations.md").read_text()
    exec(page.partition("```python")[2].partition("```")[0], {})
    assert capsys.readouterr().out.splitlines() == ["owl 1.0 1.0", "[(0.7, 1.0)]"]
