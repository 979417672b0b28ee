from pathlib import Path

import fakes
import numpy as np
import pytest
from helpers import SHORT_RUN, run_fit

from audiofew import InputError
from audiofew.audio.mixing import compute_rms
from audiofew.datasets.noise import Noise


def create_noise(**options):
    fakes.write_sound(Path("scenes/park.wav"), 60, seconds=1)
    return Noise("scenes", False, ["train"] * 12, [], 0, **options)


def test_noise_applies_and_records_ratios():
    noise, clip = create_noise(ratios_db=[3, 12.5]), fakes.generate_cached_clip(0, 0, 0.25)
    residuals = [noise(clip, 16000, index) - clip for index in range(12)]
    ratios = {round(20 * np.log10(compute_rms(clip) / compute_rms(r)), 2) for r in residuals}
    assert ratios == {3, 12.5}
    assert noise.metadata["ratios_db"] == [3, 12.5]


def test_noise_cache_key_depends_on_ratio_values():
    assert repr(create_noise()) == repr(create_noise(ratios_db=[-6.0, 0.0, 6.0]))
    assert repr(create_noise()) != repr(create_noise(ratios_db=[-6, 0, 7]))


@pytest.mark.parametrize("ratios_db", [[], [float("nan")], [1e6]])
def test_noise_refuses_invalid_ratios(ratios_db):
    with pytest.raises(InputError, match="noise_ratios"):
        create_noise(ratios_db=ratios_db)


def test_fit_records_noise_ratios():
    fakes.write_sound(Path("scenes/park.wav"), 60, seconds=1)
    noise_options = "--config=noise", "--data.noise_root=scenes", "--data.noise_ratios=[0,10]"
    results = run_fit(
        "--config=proto_net", *noise_options, *SHORT_RUN, "--model.encoder.channels=[4,4,4]"
    )
    assert results["data"]["noise"]["ratios_db"] == [0, 10]
