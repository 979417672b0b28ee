"""Plots the README's explanation of a prediction, from generated calls."""

import contextlib
import tempfile
from pathlib import Path

import soundfile

from audiofew import Recognizer
from audiofew.datasets.procedural import RATE, synthesize_clip
from audiofew.utils.filesystem import write_atomically

CLASSES = {"trill": 10_002, "call": 10_018, "word": 10_000, "note": 10_001}  # none was trained on

examples = {
    name: [synthesize_clip(label, take) for take in range(5)] for name, label in CLASSES.items()
}
recognizer = Recognizer.enroll(examples, sample_rate=RATE)
with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
    soundfile.write("new.wav", synthesize_clip(CLASSES["trill"], 7), RATE, "FLOAT")
    _, image = recognizer.explain("new.wav")
write_atomically(Path(__file__).with_name("explain.png"), image)
