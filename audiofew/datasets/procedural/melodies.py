"""Synthetic pitched instruments. A class fixes the timbre, and each clip varies it and the notes."""

import numpy as np

from audiofew.datasets.procedural.synthesis import (
    FREQUENCIES,
    HOP,
    RATE,
    ParameterSampler,
    compute_bandpass,
    count_frames,
    db_to_gain,
    draw_contour,
    mix_sequence,
    synthesize_noise,
    synthesize_partials,
)

MAX_HARMONICS = 80


class Instrument:
    """The parameters that one clip's notes share. Levels are in dB, and pitch offsets in octaves."""

    def __init__(self, sampler: ParameterSampler) -> None:
        self.rng = sampler.clip_rng
        self.base_pitch = sampler.draw_log_uniform(60, 1000)
        self._draw_spectrum(sampler)
        self._draw_articulation(sampler)
        self._draw_modulation(sampler)
        breath_gain = db_to_gain(sampler.draw_uniform(-70, -25, 4))
        self.breath_noise = breath_gain * compute_bandpass(
            sampler.draw_log_uniform(500, 5000, 0.3), 2
        )
        onset_gain = db_to_gain(sampler.draw_uniform(-65, -15, 4))
        self.onset_noise = onset_gain * compute_bandpass(
            sampler.draw_log_uniform(200, 4000, 0.4), 2
        )

    def _draw_spectrum(self, sampler: ParameterSampler) -> None:
        self.spectral_tilt = sampler.draw_uniform(0, 2, 0.3)
        self.brightening = sampler.draw_uniform(0, 0.8, 0.1)  # with loudness
        self.even_harmonic_db = sampler.draw_uniform(-30, -12, 3) * sampler.draw_flag(0.25)
        self.irregularity_db = sampler.draw_uniform(0, 7, 1)
        self.inharmonicity = sampler.draw_log_uniform(1e-5, 1e-3, 0.5)
        body_center = self.base_pitch * sampler.draw_log_uniform(1.5, 6, 0.3)
        self.body_response = compute_bandpass(body_center, sampler.draw_uniform(1.2, 3, 0.2))
        depth_db = sampler.draw_uniform(0, 7)
        contour = draw_contour(sampler.class_rng, len(FREQUENCIES), sampler.draw_log_uniform(4, 20))
        self.body_response *= db_to_gain(depth_db * contour)
        # The class fixes the sharpness of the narrow resonances, and the clip their frequencies.
        depth_db = sampler.draw_uniform(0, 8, 0.5) * sampler.draw_flag(0.6)
        contour = draw_contour(self.rng, len(FREQUENCIES), sampler.draw_log_uniform(30, 200, 0.2))
        self.body_response *= db_to_gain(depth_db * contour)

    def _draw_articulation(self, sampler: ParameterSampler) -> None:
        is_always_plucked = sampler.draw_flag(0.25)
        is_sometimes_plucked = sampler.draw_flag(0.2)
        self.is_plucked = is_always_plucked or (is_sometimes_plucked and self.rng.random() < 0.3)
        self.plays_chord = sampler.draw_flag(0.5) and is_always_plucked and self.rng.random() < 0.5
        self.attack = sampler.draw_log_uniform(0.01, 0.2, 0.6)
        self.release = sampler.draw_log_uniform(0.02, 0.3, 0.4)
        self.decay = sampler.draw_log_uniform(0.1, 1.5, 0.5)
        self.damping_frequency = sampler.draw_log_uniform(400, 4000, 0.3)
        self.onset_bend = sampler.draw_uniform(-0.08, 0.03, 0.015) * sampler.draw_flag(0.4)

    def _draw_modulation(self, sampler: ParameterSampler) -> None:
        is_modulated = self.rng.random() < sampler.draw_uniform(0.3, 1) and not self.is_plucked
        self.vibrato = sampler.draw_log_uniform(0.004, 0.03, 0.5) * sampler.draw_flag(0.5)
        self.tremolo = sampler.draw_log_uniform(0.7, 3, 0.5) * sampler.draw_flag(0.3)
        if not is_modulated:
            self.vibrato = self.tremolo = 0.0
        self.modulation_rate = sampler.draw_log_uniform(4.5, 7, 0.15)
        self.jitter = sampler.draw_log_uniform(0.0003, 0.008, 0.4)
        self.flutter = sampler.draw_log_uniform(0.2, 2.5, 0.4)
        self.shimmer = sampler.draw_log_uniform(0.15, 4, 0.3)
        self.shimmer_rate = sampler.draw_log_uniform(4, 120, 0.3)

    def synthesize_note(self, pitch: float, seconds: float) -> np.ndarray:
        time = np.arange(count_frames(seconds + self.release))[:, None] * HOP / RATE
        harmonics = np.arange(1, 1 + np.clip(int(0.48 * RATE / pitch), 1, MAX_HARMONICS))

        def draw_drift(knots_per_second: float) -> np.ndarray:
            return draw_contour(self.rng, len(time), knots_per_second * seconds)[:, None]

        modulator = np.sin(2 * np.pi * (self.modulation_rate * time + 0.2 * draw_drift(2)))
        octaves = self.vibrato * modulator + self.jitter * draw_drift(40)
        octaves += self.onset_bend * np.exp(-time / 0.05)
        stiffness = np.sqrt(1 + self.is_plucked * self.inharmonicity * harmonics**2)
        frequencies = pitch * 2**octaves * harmonics * stiffness

        envelope = np.exp(-4 * (time - seconds).clip(0) / self.release)
        if self.is_plucked:
            envelope = envelope * np.exp(-time / self.decay)
            amplitudes = envelope * np.exp(
                -time / self.decay * frequencies / self.damping_frequency
            )
        else:
            level_db = (
                self.flutter * draw_drift(12) + self.tremolo * modulator + 2 * draw_drift(0.5)
            )
            envelope = envelope * db_to_gain(level_db) * (1 - np.exp(-time / self.attack))
            amplitudes = envelope ** (1 + self.brightening * np.log(harmonics))
        shimmer = np.hstack([draw_drift(self.shimmer_rate) for _ in harmonics])
        harmonic_db = self.irregularity_db * self.rng.normal(size=len(harmonics))
        harmonic_db = harmonic_db + self.shimmer * shimmer
        harmonic_db[:, 1:6:2] += self.even_harmonic_db
        body_gain = np.interp(frequencies, FREQUENCIES, self.body_response)
        amplitudes = (
            amplitudes * db_to_gain(harmonic_db) * body_gain * harmonics**-self.spectral_tilt
        )
        tone = synthesize_partials(frequencies, amplitudes)
        noise = 3 * envelope * self.breath_noise + 10 * np.exp(-time / 0.03) * self.onset_noise
        return tone / tone.std() + synthesize_noise(self.rng, noise)


def synthesize_melody(sampler: ParameterSampler) -> np.ndarray:
    """Return a few bowed, blown or plucked notes."""
    instrument, rng = Instrument(sampler), sampler.clip_rng
    note_count = 4 if instrument.plays_chord else rng.choice([1, 1, 1, 1, 2, 3, 6])
    octaves = rng.uniform(-1, 1) + rng.integers(-5, 6, note_count) / 12
    if instrument.plays_chord:
        intervals = rng.uniform(0.01, 0.05, note_count)
        durations = np.full(note_count, rng.uniform(1, 2))
    else:
        intervals = rng.uniform(1, 2, note_count) / note_count
        durations = intervals + 0.4 * instrument.is_plucked
    notes = map(instrument.synthesize_note, instrument.base_pitch * 2**octaves, durations)
    return mix_sequence(list(notes), list(intervals))
