"""Writes the format 2 fixture. Never run it again once format 2 has been released.

PYTHONPATH=tests python tests/formats/2/generate.py
"""

from pathlib import Path

from sounds import CLASSES, RATE, generate_recording, generate_sound

from audiofew import Recognizer
from audiofew.annotations import Event

DIRECTORY = Path(__file__).parent

# Updating the format 1 fixture gives a small encoder, and examples of every kind that can be stored.
recognizer = Recognizer.load(DIRECTORY.parent / "1" / "recognizer.safetensors")
clips = {kind: generate_sound(kind, 3, seconds=0.3) for kind in CLASSES}
recognizer.add(clips, sample_rate=RATE)
recording = generate_recording([(0.2, "chirp")], seconds=1, noise=0.001)
recognizer.add((recording, RATE), annotations=[Event("", 0.2, 0.8, "chirp", low=1500, high=4000)])
recognizer.save(DIRECTORY / "recognizer.safetensors", overwrite=True)
