import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from audiofew.detection.frames import FrameStream, compute_frames
from audiofew.detection.intervals import (
    FEATURE_COUNT,
    IntervalFeatures,
    compute_iou,
    list_intervals,
)
from audiofew.detection.suppression import StreamingSuppressor, select_intervals
from audiofew.dsp.band_power import BAND_COUNT, Resolution, compute_band_power
from audiofew.dsp.buffer import StreamBuffer
from audiofew.dsp.denoising import subtract_noise
from audiofew.dsp.logistic import solve_logistic
from audiofew.dsp.noise_floor import FLOOR_QUANTILE, estimate_noise_floor

RESOLUTION = Resolution(1 / 32, 1 / 32, 0, 4000)
seeds = st.integers(0, 10**6)


@pytest.mark.parametrize("rate", [8000, 22050, 96000])
def test_band_power_is_density_at_any_rate(rate):
    noise = np.random.default_rng(0).normal(0, rate**0.5, 8 * rate).astype(np.float32)
    assert compute_band_power(noise, rate, RESOLUTION).mean(axis=0)[4:] == pytest.approx(1, rel=0.2)


def test_band_power_ignores_dc_offset():
    noise = np.random.default_rng(0).normal(0, 0.01, 8000).astype(np.float32)
    expected = compute_band_power(noise, 8000, RESOLUTION)
    assert compute_band_power(noise + 0.5, 8000, RESOLUTION) == pytest.approx(expected, rel=0.01)


@given(seeds, st.integers(1, 30), st.integers(0, 9), st.integers(0, 9))
def test_noise_floor_equals_windowed_quantile(seed, row_count, history, lookahead):
    power = np.random.default_rng(seed).random((row_count, 3), np.float32) + 1
    floors, _ = estimate_noise_floor(power, np.arange(row_count), history, lookahead)
    for row, floor in enumerate(floors):
        window = power[max(0, row - history) : row + lookahead + 1]
        assert np.array_equal(floor, np.quantile(window, FLOOR_QUANTILE, axis=0, method="nearest"))


def test_noise_floor_stays_below_dense_series():
    power = np.tile([1, 1000, 1000, 1000, 1000], 10).astype(np.float32)[:, None]
    floors, _ = estimate_noise_floor(power, np.array([49]), history=49, lookahead=0)
    assert floors.item() < 10


@given(seeds, st.lists(st.integers(1, 30_000), min_size=1, max_size=6))
def test_frame_stream_is_invariant_to_block_size(seed, sizes):
    waveform = np.random.default_rng(seed).normal(size=sum(sizes)).astype(np.float32)
    stream, samples = FrameStream(RESOLUTION, 11025), StreamBuffer(waveform[:0])
    for block in np.split(waveform, np.cumsum(sizes)[:-1]):
        samples.append(block)
        stream.update(samples, is_final=False)
        assert stream.frames.stop >= samples.stop / 11025 * 32 - stream.delay_frames
    stream.update(samples, is_final=True)
    expected = FrameStream.from_waveform(waveform, 11025, RESOLUTION)
    assert np.array_equal(stream.frames.rows, expected.frames.rows)


@given(seeds, st.integers(4, 60))
def test_bound_products_is_upper_bound(seed, reach):
    generator = np.random.default_rng(seed)
    ratios = generator.lognormal(0, generator.uniform(0, 3), (300, BAND_COUNT))
    features = IntervalFeatures(compute_frames(ratios), -100, reach)
    intervals, weights = list_intervals([4, 7, 30], 0, 120), generator.normal(size=FEATURE_COUNT)
    products = features.compute_features(intervals) @ weights
    assert (features.bound_products(intervals, weights) >= products).all()


@given(seeds, st.integers(1, 40), st.lists(st.integers(0, 200), max_size=5))
def test_streaming_suppressor_is_invariant_to_batches(seed, horizon, splits):
    generator = np.random.default_rng(seed)
    intervals = generator.choice(list_intervals([4, 9, 20], 0, 200), 80, replace=False)
    priorities = generator.random(80)
    expected = StreamingSuppressor(horizon).add(intervals, priorities, np.inf)
    suppressor, selected, previous = StreamingSuppressor(horizon), [], -1
    for until in [*sorted(splits), np.inf]:
        is_new = (intervals[:, 1] > previous) & (intervals[:, 1] <= until)
        selected += suppressor.add(intervals[is_new], priorities[is_new], until).tolist()
        previous = until
    assert selected == expected.tolist()
    assert np.array_equal(compute_iou(expected, expected), np.eye(len(expected)))


def test_select_intervals_keeps_neighbours_of_suppressed_interval():
    intervals = np.array([(0, 10), (8, 18), (16, 26)])
    assert select_intervals(intervals, np.array([3.0, 2, 1])).tolist() == [0, 2]


def test_solve_logistic_matches_scikit_learn():
    generator = np.random.default_rng(0)
    inputs = generator.normal(0.1, 0.2, (200, 8)).astype(np.float32)
    targets = (inputs[:, 0] + generator.normal(0, 0.2, 200) > 0).astype(np.float32)
    weights = generator.random((2, 200)).astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    for fit, (coefficients, intercept) in enumerate(
        zip(*solve_logistic(inputs, targets, weights, 1e-3), strict=True)
    ):
        expected = LogisticRegression(alpha=1e-3, tol=1e-8).fit(inputs, targets, weights[fit])
        assert coefficients == pytest.approx(expected.coef_[0], abs=0.02)
        assert intercept == pytest.approx(expected.intercept_[0], abs=0.02)


@pytest.mark.parametrize("noise_level", [0, 0.1])
def test_subtract_noise_keeps_tone_and_lowers_noise(noise_level):
    tone = np.sin(np.arange(9001) * 0.5) * np.hanning(9001)
    noise = np.random.default_rng(0).normal(0, noise_level, 8000 + len(tone))
    denoised = subtract_noise((np.pad(tone, (8000, 0)) + noise).astype(np.float32), 8000)
    assert (denoised - tone).std() <= 0.5 * noise_level + 1e-5
