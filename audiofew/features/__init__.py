"""Feature extractors, and the on-disk store that caches their output."""

from audiofew.features.base import Features
from audiofew.features.imfogram import IMFogram
from audiofew.features.logmel import DeltaLogMel, LogMel
from audiofew.features.texture import Texture
from audiofew.features.waveform import Waveform

__all__ = ["DeltaLogMel", "Features", "IMFogram", "LogMel", "Texture", "Waveform"]
