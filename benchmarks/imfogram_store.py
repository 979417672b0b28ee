"""Computes the IMFograms of ESC-50, at the dissertation's sample rate, with an empty cache."""

import os
import tempfile

from audiofew.datasets.esc50 import ESC50
from audiofew.features import IMFogram
from audiofew.features.store import FeatureStore
from audiofew.utils.process import retain_freed_memory
from benchmarks.timing import measure_seconds, print_comparison

retain_freed_memory()  # as `audiofew fit` does
clips = [row.clip for row in ESC50().manifest()]
with tempfile.TemporaryDirectory() as os.environ["AUDIOFEW_CACHE"]:
    print_comparison(
        f"IMFograms of {len(clips):,} clips",
        measure_seconds(lambda: FeatureStore(IMFogram(), clips), 1, 0),
    )
