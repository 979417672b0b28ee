"""Fast iterative filtering, against PyPI's iterativefiltering."""

import contextlib
import io

import numpy as np
from fifpy.FIFpy import FIF_run, Settings

from audiofew.datasets.synthetic import generate_clip
from audiofew.features.iterative_filtering import MIN_EXTREMA, decompose_signal
from benchmarks.timing import measure_seconds, print_comparison

MAX_IMFS = 15


def compare_decompositions(sample_rate: int) -> None:
    waveform = generate_clip(0, 0, 5, sample_rate).astype(np.float64)
    imfs = {}

    def run_audiofew() -> None:
        imfs["audiofew"] = decompose_signal(waveform, max_imfs=MAX_IMFS)[:-1]

    def run_reference() -> None:
        settings = Settings(NIMFs=MAX_IMFS, ExtPoints=MIN_EXTREMA)
        with contextlib.redirect_stdout(io.StringIO()):
            imfs["reference"] = FIF_run(waveform, settings)[0][:-1]

    title = f"Decomposition of a 5 s clip at {sample_rate:,} Hz"
    print_comparison(
        title,
        measure_seconds(run_audiofew),
        {"iterativefiltering": measure_seconds(run_reference, 1, 0)},
    )
    pairs = list(zip(imfs["audiofew"], imfs["reference"], strict=False))
    correlations = [np.corrcoef(*pair)[0, 1] for pair in pairs]
    weighted_mean = np.average(correlations, weights=[imf.var() for imf, _ in pairs])
    print(f"  correlation of corresponding IMFs: {weighted_mean:.3f} weighted by energy; per IMF:")
    print(" ", *(f"{correlation:.2f}" for correlation in correlations))


compare_decompositions(16000)
compare_decompositions(44100)
