import numpy as np
import pytest
from fakes import generate_cached_clip
from hypothesis import given
from hypothesis import strategies as st

from audiofew.audio.mixing import compute_rms, mix_background
from audiofew.audio.padding import Pad


@given(st.sampled_from([-6, 0, 6]), st.integers(1, 9000), st.sampled_from([1e-6, 1, 100]))
def test_mix_background_holds_ratio_for_any_length_and_level(ratio, length, level):
    event, noise = (
        generate_cached_clip(0, 0, 0.25),
        level * np.random.default_rng(0).normal(size=length),
    )
    assert 20 * np.log10(
        compute_rms(event) / compute_rms(mix_background(event, noise, ratio) - event)
    ) == pytest.approx(ratio, abs=1e-3)


def test_mix_background_returns_event_if_either_is_silent():
    event, silence = generate_cached_clip(0, 0, 0.25), np.zeros(4000, np.float32)
    assert np.array_equal(mix_background(event, silence, 0), event)
    assert np.array_equal(mix_background(silence, event, 0), silence)


def test_pad_crops_and_pads():
    assert Pad(1)(np.ones(2), 5, 0).tolist() == [1, 1, 0, 0, 0]
    assert Pad(1, centred=True)(np.ones(2), 6, 0).tolist() == [0, 0, 1, 1, 0, 0]
    assert len(Pad(1, centred=True)(np.ones(9), 6, 0)) == 6
