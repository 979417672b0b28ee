import torch

from audiofew.augment import SpecAugment

RAMPS = torch.arange(100.0).expand(30, 1, 64, 100)


def test_time_warp_is_monotonic_and_bounded():
    warped = SpecAugment(masks=0).inputs(RAMPS)
    assert 6 < (warped - RAMPS).abs().max() <= 8.001
    assert (warped.diff() > 0).all()


def test_masks_are_filled_with_clip_mean():
    masked = SpecAugment(warp=0).inputs(RAMPS)
    assert masked[masked != RAMPS].unique().tolist() == [49.5]


def test_clip_shorter_than_warp_keeps_shape():
    assert SpecAugment().inputs(RAMPS[..., :3]).shape == (30, 1, 64, 3)
