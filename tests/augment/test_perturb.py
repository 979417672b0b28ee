import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from audiofew.augment import Perturb, Roll
from audiofew.augment.masking import sample_span_masks


def select_crop(clip, rng, crop=48):
    """The per-clip definition of a crop, whose random draws a seed must reproduce."""
    if len(clip) < crop:
        speed = 1 + rng.uniform(-0.2, 0.2)
        rows = np.rint(speed * np.arange(crop) - rng.random() * (speed * crop - len(clip)))
        return np.where(rows < 0, len(clip), rows).astype(int)
    loudness = np.sqrt(clip.sum(axis=1)).cumsum()
    anchor = np.searchsorted(loudness, rng.random() * loudness[-1])
    distances = np.arange(crop) - crop * rng.uniform(0.1, 0.9)
    return np.rint(anchor + (1 + rng.uniform(-0.2, 0.2)) * distances).astype(int) % len(clip)


@given(st.lists(st.integers(1, 120), min_size=1, max_size=8), st.integers(0, 999))
def test_frame_selector_equals_loop_over_clips(lengths, seed):
    rng = np.random.default_rng(seed)
    clips = [rng.random((length, 3), np.float32) ** 9 * (length % 5) for length in lengths]
    clip_indices = rng.integers(len(clips), size=20)
    batch_rng, loop_rng = np.random.default_rng(seed), np.random.default_rng(seed)
    selected = Perturb().create_frame_selector(clips)(clip_indices, batch_rng)
    assert np.array_equal(selected, [select_crop(clips[i], loop_rng) for i in clip_indices])
    assert batch_rng.random() == loop_rng.random()


@pytest.mark.parametrize("base_class", [Perturb, Roll])
def test_frame_selector_calls_overridden_frames_and_pads_with_silence(base_class):
    class EvenFramesAndLast(base_class):
        def frames(self, clip, rng):
            return np.append(np.arange(0, len(clip), 2), -1)

    select_frames = EvenFramesAndLast().create_frame_selector([np.ones((2, 4)), np.ones((6, 4))])
    selected = select_frames(np.array([1, 0]), np.random.default_rng(0))
    assert selected.tolist() == [[0, 2, 4, 5], [0, 1, 2, 2]]


@given(st.integers(0, 159), st.integers(0, 999))
def test_crop_contains_only_sounding_frame(frame_index, seed):
    clip = np.zeros((160, 4), np.float32)
    clip[frame_index] = 1
    frames = Perturb().frames(clip, np.random.default_rng(seed))
    assert len(frames) == 48
    assert np.abs(frames - frame_index).min() <= 1


def test_perturb_keeps_silent_clips_silent():
    augmentation = Perturb(background=1)
    assert len(augmentation.frames(np.zeros((3, 128), np.float32), np.random.default_rng(0))) == 48
    power = torch.zeros(6, 128, 48)
    power[:3] = 1
    augmented = augmentation.power(power)
    assert augmented.isfinite().all()
    assert not augmented[3:].any()


def test_perturb_with_zero_amounts_is_identity():
    augmentation, power = Perturb(48, 0, 0, 0, 0, 0, 0), torch.rand(4, 128, 48)
    assert torch.equal(augmentation.inputs(augmentation.power(power)[:, None])[:, 0], power)


def test_roll_keeps_every_frame_in_circular_order():
    frames = Roll().frames(np.zeros((160, 2)), np.random.default_rng(1))
    assert frames[0] != 0
    assert np.array_equal(frames, (frames[0] + np.arange(160)) % 160)


def test_span_mask_is_contiguous_with_bounded_width():
    masks = sample_span_masks(500, 20, 6, torch.device("cpu"))
    assert set(masks.sum(dim=1).tolist()) == set(range(7))
    assert masks.int().diff(dim=1).abs().sum(dim=1).max() == 2
    assert masks.any(dim=0).all()
