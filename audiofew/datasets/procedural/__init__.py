"""Procedurally generated classes of sound, which extend an encoder's training data."""

import numpy as np
from scipy.signal import fftconvolve

from audiofew.audio.mixing import mix_background
from audiofew.audio.reader import resample
from audiofew.datasets.procedural.calls import synthesize_call
from audiofew.datasets.procedural.melodies import synthesize_melody
from audiofew.datasets.procedural.strikes import synthesize_strikes
from audiofew.datasets.procedural.synthesis import RATE, ParameterSampler, db_to_gain
from audiofew.datasets.procedural.words import synthesize_word

FAMILIES = (
    *(synthesize_word, synthesize_melody, synthesize_call, synthesize_melody),
    *(synthesize_word, synthesize_melody, synthesize_strikes, synthesize_melody),
)


def synthesize_clip(class_index: int, clip_index: int) -> np.ndarray:
    """Return one clip of a class, with random reverberation, noise and bandwidth."""
    sampler = ParameterSampler(class_index, clip_index)
    rng = sampler.clip_rng
    synthesize = FAMILIES[class_index % len(FAMILIES)]
    waveform = synthesize(sampler)[: 2 * RATE]
    if rng.random() < 0.5:
        delays = np.arange(round(rng.uniform(0.05, 0.5) * RATE))
        impulse_response = rng.normal(size=len(delays)) * np.exp(-6 * delays / len(delays))
        impulse_response *= db_to_gain(rng.uniform(-20, 0)) / np.linalg.norm(impulse_response)
        impulse_response[0] = 1
        waveform = fftconvolve(waveform, impulse_response)[: len(waveform) + len(delays) // 3]
    spectral_slope = (np.arange(len(waveform) // 2 + 1) + 20.0) ** -rng.random()
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=len(waveform))) * spectral_slope)
    waveform = mix_background(waveform, noise, rng.uniform(15, 80))
    if rng.random() < 0.3:
        low_rate = int(rng.choice([8000, 8000, 11025]))
        waveform = resample(resample(waveform, RATE, low_rate), low_rate, RATE)
    return (waveform * rng.uniform(0.2, 0.9) / np.abs(waveform).max()).astype(np.float32)
