"""Synthetic percussion. A class fixes the resonance, and each clip varies the modes and rhythm."""

import numpy as np

from audiofew.datasets.procedural.synthesis import (
    HOP,
    RATE,
    ParameterSampler,
    compute_bandpass,
    count_frames,
    db_to_gain,
    mix_sequence,
    synthesize_noise,
)


def synthesize_strikes(sampler: ParameterSampler) -> np.ndarray:
    """Return a few strikes, each a sum of decaying modes and a noise burst."""
    rng = sampler.clip_rng
    fundamental = sampler.draw_log_uniform(40, 3000, 0.35)
    mode_count = round(sampler.draw_log_uniform(1, 30))
    mode_decay = sampler.draw_log_uniform(0.02, 0.6, 0.5)
    spectral_tilt = sampler.draw_uniform(0, 1.5, 0.2)
    max_mode_ratio = sampler.draw_log_uniform(1.5, 12)
    noise_gain = db_to_gain(sampler.draw_uniform(-30, 12, 4))
    noise_center = sampler.draw_log_uniform(200, 8000, 0.35)
    noise_response = noise_gain * compute_bandpass(noise_center, sampler.draw_uniform(0.7, 2.5))
    noise_decay = sampler.draw_log_uniform(0.008, 0.3, 0.5)
    interval = sampler.draw_log_uniform(0.1, 0.8, 0.6)

    frame_count = count_frames(min(1.2, 5 * max(mode_decay, noise_decay)))
    time = np.arange(frame_count * HOP, dtype=np.float32) / RATE
    resonance = np.zeros_like(time)
    for ratio in [1.0, *(max_mode_ratio ** rng.random(mode_count - 1)).tolist()]:
        if fundamental * ratio < RATE / 2:
            envelope = np.exp(-time / mode_decay * ratio**0.5)
            envelope = envelope * rng.uniform(0.3, 1) / ratio**spectral_tilt
            resonance += envelope * np.sin(2 * np.pi * fundamental * ratio * time)
    burst = np.exp(-time[::HOP, None] / noise_decay) * noise_response
    strike_count = rng.integers(1, 2 + int(1 / interval))
    strikes = [
        (resonance + synthesize_noise(rng, burst)) * rng.uniform(0.4, 1)
        for _ in range(strike_count)
    ]
    return mix_sequence(strikes, list(interval * rng.uniform(0.8, 1.2, strike_count)))
