"""A substitute for CLAP, for tests of searching by text."""

import numpy as np
from sounds import RATE, generate_sound

from audiofew.embedding.base import Embedder


class SpectrumEmbedder(Embedder):
    """Shares no frames, and embeds the name of a generated sound as that sound."""

    sample_rate, dimension, licence = RATE, 40, "MIT"

    def embed_waveform(self, waveform, sample_rate):
        power = np.abs(np.fft.rfft(waveform, 3 * RATE)[1:]).reshape(40, -1).max(axis=1)
        return (power / np.linalg.norm(power)).astype(np.float32)

    def embed_text(self, texts):
        return self.embed([generate_sound(text) for text in texts], RATE)

    def to_state(self):
        return {}, {}
