"""Draws docs/features.png: the log-mel spectrogram and the IMFogram of one generated sound."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from audiofew.features import DeltaLogMel, IMFogram

SAMPLE_RATE = 44100
SECONDS = 5
time = np.arange(SAMPLE_RATE * SECONDS) / SAMPLE_RATE
chirp = np.sin(2 * np.pi * (3000 * time + 500 * time**2))
vibrato = np.sin(2 * np.pi * 1200 * time + 150 * np.sin(2 * np.pi * 2 * time)) * (time > 1)
pulses = np.sin(2 * np.pi * 200 * time) * (time % 1 < 0.5)
waveform = torch.from_numpy(0.3 * (chirp + vibrato + pulses)).float()

figure = Figure((9.6, 3.2), layout="constrained")
extractors = {
    "Log-mel, 128 mel bands": DeltaLogMel(n_fft=4096, hop=3700, deltas=False),
    "IMFogram, 128 linear bands (the lower half)": IMFogram(),
}
for axis, (title, features), band_count in zip(
    figure.subplots(1, 2), extractors.items(), (128, 64), strict=True
):
    spectrogram = features.compress(features(waveform)[None])[0, 0, :band_count]
    axis.imshow(
        spectrogram, origin="lower", aspect="auto", cmap="magma", extent=(0, SECONDS, 0, band_count)
    )
    axis.images[0].set_clim(spectrogram.max() - 50)
    axis.set(title=title, xlabel="s", ylabel="band")
figure.savefig(Path(__file__).with_name("features.png"), dpi=100)
