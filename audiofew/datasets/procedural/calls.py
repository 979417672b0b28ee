"""Synthetic animal calls and beeps. A class fixes the phrases, and each clip varies them."""

import numpy as np

from audiofew.datasets.procedural.synthesis import (
    HOP,
    RATE,
    ParameterSampler,
    count_frames,
    db_to_gain,
    draw_contour,
    mix_sequence,
    synthesize_tone,
)


def synthesize_call(sampler: ParameterSampler) -> np.ndarray:
    """Return one to three phrases of repeated, frequency-modulated syllables."""
    rng = sampler.clip_rng
    base_pitch = sampler.draw_log_uniform(250, 6000, 0.08)
    tempo = 2 ** rng.normal(0, 0.15)
    harmonics = np.arange(1, 33) ** -sampler.draw_uniform(0.3, 5, 0.3)
    phrase_count = int(sampler.class_rng.integers(1, 4))
    syllables, intervals = [], []
    for _ in range(phrase_count):
        repeat_count = round(sampler.draw_log_uniform(1, 6))
        period = tempo * sampler.draw_log_uniform(0.3, 1, 0.1) / phrase_count / repeat_count
        frame_count = count_frames(period * sampler.draw_uniform(0.4, 1))
        transposition = sampler.draw_uniform(-0.4, 0.4, 0.03)
        contour_depth = sampler.draw_log_uniform(0.01, 0.4, 0.2)
        contour = draw_contour(sampler.class_rng, frame_count, int(sampler.class_rng.integers(4)))
        pitch = np.minimum(base_pitch * 2 ** (transposition + contour_depth * contour), 0.48 * RATE)
        roughness = sampler.draw_log_uniform(0.002, 0.08, 0.3)
        modulation_rate = sampler.draw_log_uniform(20, 150, 0.1)
        time = np.arange(frame_count * HOP) / RATE
        skew = sampler.draw_log_uniform(0.3, 2, 0.2)
        envelope = np.sin(np.pi * (time / time[-1]) ** skew).clip(0) ** 0.7
        envelope *= 1 + sampler.draw_flag(0.3) * np.sin(2 * np.pi * modulation_rate * time)
        extra_count = int(rng.integers(-1, 2)) * (repeat_count > 2)
        for _ in range(max(1, repeat_count + extra_count)):
            tone = synthesize_tone(pitch * 2 ** rng.normal(0, roughness, frame_count), harmonics)
            syllables.append(tone * envelope * db_to_gain(rng.normal(0, 3)))
            intervals.append(period)
    return mix_sequence(syllables, intervals)
