"""Log-mel features, against librosa."""

import librosa
import numpy as np
import torch

from audiofew.features import LogMel
from benchmarks.timing import measure_seconds, print_comparison


def compare_extractors(title: str, waveforms: np.ndarray) -> None:
    features = LogMel()

    def run_audiofew() -> None:
        for waveform in waveforms:
            features.compress(features(torch.from_numpy(waveform))[None])

    def run_librosa() -> None:
        for waveform in waveforms:
            np.log1p(10000 * librosa.feature.melspectrogram(y=waveform, sr=16000, hop_length=497))

    print_comparison(
        title, measure_seconds(run_audiofew), {"librosa": measure_seconds(run_librosa)}
    )


rng = np.random.default_rng(0)
compare_extractors(
    "Log-mel of 200 clips of 5 s, one at a time", rng.standard_normal((200, 80_000), "f4")
)
compare_extractors(
    "Log-mel of one recording of 10 minutes", rng.standard_normal((1, 9_600_000), "f4")
)
