"""Simple generated sounds that any working recognizer distinguishes."""

from pathlib import Path

import numpy as np
import soundfile

RATE = 16000
CLASSES = "buzz", "chirp", "whistle"


def generate_sound(kind, take=0, seconds=0.6, rate=RATE):
    rng, time = np.random.default_rng([take, *kind.encode()]), np.arange(int(seconds * rate)) / rate
    pitch = 2 ** rng.normal(0, 0.03)

    def generate_tone(frequency):
        return np.sin(2 * np.pi * np.cumsum(pitch * frequency + 0 * time) / rate)

    waveform = {
        "buzz": lambda: sum(generate_tone(140 * k) / k for k in range(1, 20)) / 2,
        "chirp": lambda: generate_tone(2000 + 1500 * (time * 8 % 1)) * (time * 8 % 1 < 0.7),
        "whistle": lambda: generate_tone(1000 + 40 * np.sin(2 * np.pi * 6 * time)),
        "knock": lambda: rng.normal(size=len(time)) * np.exp(-40 * (time % 0.2)) / 2,
    }[kind]()
    fade = np.minimum(1, np.minimum(time, time[::-1]) / 0.01)
    return (0.3 * waveform * fade + rng.normal(0, 3e-4, len(time))).astype(np.float32)


def write_audio(path, waveform, rate=RATE, **options):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, waveform, rate, **options)
    return path


def write_examples(directory, kinds=CLASSES, takes=range(4)):
    for kind in kinds:
        for take in takes:
            write_audio(Path(directory, kind, f"{take}.wav"), generate_sound(kind, take))
    return Path(directory)


def generate_recording(events, seconds=20, noise=0.02):
    """Return noise with a sound at each (start, kind)."""
    waveform = np.random.default_rng(0).normal(0, noise, int(seconds * RATE)).astype(np.float32)
    for take, (start, kind) in enumerate(events, start=10):
        clip = generate_sound(kind, take)
        waveform[int(start * RATE) :][: len(clip)] += clip
    return waveform
