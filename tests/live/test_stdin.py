import io
import itertools
import json
import select
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, get_error_message, run_cli
from hypothesis import given
from hypothesis import strategies as st
from sounds import RATE, generate_recording, write_audio

from audiofew.audio.raw import read_pcm_blocks

SOUNDS = [(1, "buzz"), (4, "chirp"), (8.3, "whistle")]
SAMPLES = (generate_recording(SOUNDS, 9) * 2**15).astype("<i2")


class ShortReader(io.RawIOBase):
    """A pipe whose reads return at most each of `sizes` in turn."""

    def __init__(self, content, sizes):
        self.content, self.sizes = io.BytesIO(content), itertools.cycle(sizes)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.content.readinto(memoryview(buffer)[: next(self.sizes)])


def set_stdin(monkeypatch, content):
    reader = io.BufferedReader(ShortReader(content, [1, 4097, 333]))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(reader))


@given(st.lists(st.integers(1, 50), min_size=1), st.integers(2, 300))
def test_read_pcm_blocks_is_invariant_to_read_sizes(sizes, byte_count):
    source = io.BufferedReader(ShortReader(SAMPLES.tobytes()[:byte_count], sizes))
    assert np.array_equal(np.concatenate([*read_pcm_blocks(source)]), SAMPLES[: byte_count // 2])


def test_detect_on_stdin_gives_the_events_of_the_file(recognizer_path, monkeypatch, capsys):
    run_cli("detect", recognizer_path, write_audio("a.wav", SAMPLES), "--format=json")
    expected = json.loads(capsys.readouterr().out)
    set_stdin(monkeypatch, SAMPLES.tobytes() + b"\1")
    run_cli("detect", recognizer_path, "-", "--sample_rate", RATE)
    output = capsys.readouterr()
    assert [{"file": "a.wav"} | json.loads(line) for line in output.out.splitlines()] == expected
    assert len(expected) == len(SOUNDS)
    assert "last byte" in output.err


def test_detect_on_stdin_prints_an_event_while_the_pipe_is_open(recognizer_path):
    command = [*COMMAND, "detect", recognizer_path, "-", f"--sample_rate={RATE}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(SAMPLES[: round((1.6 + 2 + 3 * 0.6) * RATE)].tobytes())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 120)[0]
        assert json.loads(process.stdout.readline())["label"] == "buzz"
        process.communicate()
    assert process.returncode == 0


def test_detect_on_stdin_refuses_invalid_input(recognizer_path, monkeypatch):
    arguments = "detect", recognizer_path, "-", "--sample_rate"
    set_stdin(monkeypatch, Path(write_audio("a.wav", SAMPLES)).read_bytes())
    assert "header" in get_error_message(*arguments, RATE)
    set_stdin(monkeypatch, b"")
    assert "empty" in get_error_message(*arguments, RATE)
    assert "16 Hz" in get_error_message(*arguments, 16)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-"], "needs --sample_rate"),
        (["-", "a.wav", "--sample_rate=8000"], "together with files"),
        (["-", "--sample_rate=8000", "--output=a.csv"], "no --output"),
        (["a.wav", "--exclusive", "--slurm"], "no --min_gap or --slurm"),
        (["a.wav", "--sample_rate=8000"], "only for stdin"),
    ],
)
def test_detect_refuses_options_that_do_not_suit_the_input(arguments, expected, capsys):
    with pytest.raises(SystemExit):
        run_cli("detect", "calls.safetensors", *arguments)
    assert expected in capsys.readouterr().err
