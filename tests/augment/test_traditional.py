import numpy as np
import pytest

from audiofew import MCTACNN, ESC10DataModule
from audiofew.augment import Traditional
from audiofew.features import LogMel


def test_variants_delay_shift_pitch_and_add_noise():
    tone = np.sin(2 * np.pi * 1000 * np.arange(16000) / 16000, dtype=np.float32)
    delayed, shifted, noisy = (transform(tone, 16000, 3) for transform in Traditional().variants())
    delay = np.flatnonzero(delayed)[0] - 1
    assert delay > 0
    assert np.array_equal(delayed[delay:], tone[:-delay])
    semitones = 12 * np.log2(np.abs(np.fft.rfft(shifted)).argmax() / 1000)
    assert 0.1 < abs(semitones) <= 4
    assert (noisy - tone).std() == pytest.approx(0.01, rel=0.05)


def test_epoch_contains_each_variant_of_training_clips_only():
    data = ESC10DataModule(fold=2, val_fold=3, batch_size=8)
    data.prepare_splits(MCTACNN(features=LogMel, augment=Traditional).get_data_requirements())
    batches = data.create_training_batches()
    epoch = [clip.T.numpy() for index in range(len(batches)) for clip in batches[0, index].power]
    training_rows = [row for row, clip in enumerate(data.manifest) if clip.fold not in (2, 3)]
    expected = [store[row] for store in data.train_stores for row in training_rows]
    assert len(epoch) == 4 * 40
    assert sorted(clip.tobytes() for clip in epoch) == sorted(clip.tobytes() for clip in expected)
