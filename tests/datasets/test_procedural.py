import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from audiofew.datasets.procedural import FAMILIES, RATE, synthesize_clip
from audiofew.datasets.procedural.synthesis import FREQUENCIES, HOP, apply_filter
from audiofew.datasets.synthetic import Synthetic
from audiofew.features import LogMel


@given(st.integers(0, 5000), st.integers(0, 50))
def test_synthesize_clip_is_short_finite_and_deterministic(class_index, clip_index):
    waveform = synthesize_clip(class_index, clip_index)
    assert 0.02 * RATE < len(waveform) < 2.5 * RATE
    assert 0.1 < np.abs(waveform).max() < 1
    assert np.array_equal(waveform, synthesize_clip(class_index, clip_index))


def test_synthesize_clip_is_more_similar_within_classes_than_within_families():
    def compute_spectra(clip_index):
        waveforms = [torch.from_numpy(synthesize_clip(index, clip_index)) for index in range(32)]
        power = torch.stack([LogMel(bands=16)(waveform).sum(dim=1) for waveform in waveforms])
        return (power / power.sum(dim=1, keepdim=True)).sqrt()

    first, second = compute_spectra(0), compute_spectra(1)
    assert (first * second).sum() > 1.15 * (first * second.roll(len(FAMILIES), 0)).sum()


def test_apply_filter_reconstructs_source_with_flat_response():
    source = np.random.default_rng(0).normal(size=20 * HOP)
    assert apply_filter(source, np.ones((20, len(FREQUENCIES)))) == pytest.approx(source, abs=1e-5)


def test_synthetic_prepare_rebuilds_damaged_clips(tmp_path):
    dataset = Synthetic(tmp_path, classes=2, clips=2, seconds=0.1)
    dataset.prepare()
    path = dataset.manifest()[1].path
    expected = path.read_bytes()
    path.write_bytes(expected[:100])
    dataset.prepare()
    assert path.read_bytes() == expected
    assert list(tmp_path.iterdir()) == [dataset.root]
