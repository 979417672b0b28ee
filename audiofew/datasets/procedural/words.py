"""Synthetic words. A class fixes a sequence of phones, and each clip varies the speaker."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from audiofew.datasets.procedural.synthesis import (
    FREQUENCIES,
    ParameterSampler,
    apply_filter,
    compute_bandpass,
    count_frames,
    db_to_gain,
    draw_contour,
    synthesize_noise,
    synthesize_tone,
)

UPPER_FORMANTS = 3500, 4500, 5500, 6500, 7500, 8500, 9500
SILENCE_DB = -70
NASAL, GLIDE, STOP, FRICATIVE = range(4)


class Phone(NamedTuple):
    """The synthesis targets of one speech sound. Frequencies are in Hz."""

    seconds: float
    first_formant: float
    second_formant: float
    third_formant: float
    voice_db: float = 0
    noise_db: float = SILENCE_DB
    noise_center: float = 3000
    closure: float = 0


def _draw_vowel(sampler: ParameterSampler, seconds: float, voice_db: float = 0) -> Phone:
    openness = sampler.draw_uniform(0, 1, 0.07)
    frontness = sampler.draw_uniform(-1, 1, 0.12)
    second_formant = 1350 * 2 ** (0.8 * frontness * (1 - 0.6 * openness))
    third_formant = max(1700 if sampler.draw_flag(0.15) else 2500, second_formant + 400)
    return Phone(seconds, 280 * 2.7**openness, second_formant, third_formant, voice_db)


def _draw_consonant(sampler: ParameterSampler) -> list[Phone]:
    formants = 280, sampler.draw_log_uniform(900, 2100, 0.06), 2600
    manner = min(sampler.class_rng.integers(5), FRICATIVE)
    noise_db = sampler.draw_uniform(-32, -12, 5)
    noise_center = sampler.draw_log_uniform(1800, 7000, 0.12)
    voice_db = sampler.draw_uniform(-22, -14, 3) if sampler.draw_flag(0.4) else SILENCE_DB
    if manner == NASAL:
        return [Phone(0.1, *formants, sampler.draw_uniform(-10, -6, 3), closure=1)]
    if manner == GLIDE:
        glide = _draw_vowel(sampler, 0.08, -6)
        return [glide._replace(first_formant=min(glide.first_formant, 380))]
    if manner == STOP:
        burst_seconds = sampler.draw_log_uniform(0.015, 0.07)
        burst = Phone(burst_seconds, *formants, SILENCE_DB, noise_db + 6, noise_center)
        return [Phone(0.06, *formants, voice_db - 8, closure=1), burst]
    return [Phone(0.11, *formants, voice_db, noise_db, noise_center, closure=1)]


def _draw_phones(sampler: ParameterSampler) -> list[Phone]:
    phones = []
    syllable_count = 1 + sampler.draw_flag(0.4)
    for syllable_index in range(syllable_count):
        for _ in range(sampler.draw_flag(0.85) + sampler.draw_flag(0.15)):
            phones += _draw_consonant(sampler)
        vowel_count = 1 + sampler.draw_flag(0.45)
        seconds = sampler.draw_log_uniform(0.12, 0.3) / vowel_count / syllable_count**0.7
        phones += [_draw_vowel(sampler, seconds, -4 * syllable_index) for _ in range(vowel_count)]
    for _ in range(sampler.draw_flag(0.6) + sampler.draw_flag(0.15)):
        phones += _draw_consonant(sampler)
    return phones


def _draw_tract_response(
    rng: np.random.Generator, formants: np.ndarray, closure: np.ndarray, formant_scale: float
) -> np.ndarray:
    """Return the vocal tract's (frames, FREQUENCIES) response, with unit power per frame."""
    response = np.ones((len(formants), 1), np.float32)
    for formant in [*formants.T[..., None].astype(np.float32), *UPPER_FORMANTS]:
        ratio = FREQUENCIES / (formant * formant_scale * rng.uniform(0.96, 1.04))
        bandwidth = rng.uniform(50, 140) / formant + rng.uniform(0.01, 0.06)
        response = response / np.sqrt((1 - ratio**2) ** 2 + (bandwidth * ratio) ** 2)
    response /= (1 + FREQUENCIES / 200) ** rng.uniform(0.7, 1.5) * (1 + (FREQUENCIES / 5000) ** 4)
    response /= 1 + closure * rng.uniform(3, 12) * (FREQUENCIES > 450)
    return response / np.sqrt(np.mean(response**2, axis=1, keepdims=True))


def synthesize_word(sampler: ParameterSampler) -> np.ndarray:
    """Return a word of one or two syllables, at most a second long."""
    phones, rng = np.array(_draw_phones(sampler)), sampler.clip_rng
    durations = phones[:, 0] * 2 ** (rng.normal(0, 0.3) + rng.normal(0, 0.35, len(phones)))
    durations *= min(1, 1 / durations.sum())
    targets = phones[:, 1:].repeat([count_frames(seconds) for seconds in durations], axis=0)
    formants = gaussian_filter1d(targets[:, :3], rng.uniform(4, 8), axis=0, mode="nearest")
    excitation = gaussian_filter1d(targets[:, 3:], 1.5, axis=0)
    voice_db, noise_db, noise_center, closure = excitation.T[..., None]
    frame_count = len(targets)
    formant_scale = rng.uniform(0.88, 1.2)
    tract_response = _draw_tract_response(rng, formants, closure, formant_scale)

    position = np.linspace(0, 1, frame_count)[:, None]
    level_db = 3 * draw_contour(rng, frame_count, 2)[:, None] - rng.uniform(0, 20) * position**3
    intonation = rng.uniform(0.03, 0.25) * draw_contour(rng, frame_count, 1)
    intonation += rng.normal(0, 0.015, frame_count)
    source = synthesize_tone(rng.uniform(80, 200) * formant_scale**2 * 2**intonation, np.ones(120))
    source += db_to_gain(rng.uniform(-35, -12)) * rng.normal(size=len(source))
    voice = apply_filter(source, tract_response * db_to_gain(level_db) * db_to_gain(voice_db))
    frication = compute_bandpass(noise_center * formant_scale, 0.6) + 0.1
    return voice + synthesize_noise(rng, frication * db_to_gain(noise_db))
