import numpy as np
import pytest
import torch
from pytorch_lightning import seed_everything

from audiofew import ESC10DataModule, ESC50DataModule, ProtoNet
from audiofew.augment import Augmentation
from audiofew.datamodules import DataRequirements
from audiofew.datamodules.clips import StoredClips
from audiofew.datamodules.feature_table import FeatureTable
from audiofew.datamodules.loader import EpochKeySampler
from audiofew.datamodules.partition import Subset


def prepare_data(data_class=ESC50DataModule, model=None, **options):
    data = data_class(test_queries=1, **options)
    data.prepare_splits((model or ProtoNet()).get_data_requirements())
    return data


def test_standard_splits():
    data = prepare_data()
    assert [len(subset.classes) for subset in data.splits.values()] == [35, 5, 10]
    configs = data.get_protocol("validation").configs
    assert [config.name for config in configs] == ["5way_1shot", "5way_5shot"]
    small_splits = prepare_data(ESC10DataModule).splits
    assert [len(subset.classes) for subset in small_splits.values()] == [5, 2, 3]


@pytest.mark.parametrize(
    ("shot", "query", "turns", "turn_count"),
    [(5, 1, True, 6), (4, 2, True, 3), (3, 2, True, 2), (5, 1, False, 1)],
)
def test_each_turn_has_other_queries(shot, query, turns, turn_count):
    batch = prepare_data(n_shot=shot, n_query=query, turns=turns).create_training_batches()[0, 0]
    assert batch.support.shape == (turn_count, 10, shot)
    assert len(batch.query.unique()) == batch.query.numel()
    for indices in torch.cat([batch.support, batch.query], dim=-1):
        assert sorted(indices.flatten().tolist()) == list(range(len(batch.power)))
        assert (batch.labels[indices] == batch.labels[indices[:, :1]]).all()


def test_batch_is_a_function_of_its_key():
    first, second = (prepare_data().create_training_batches() for _ in range(2))
    other_powers = [first[key].power for key in [(0, 5), (1, 4)]]
    assert torch.equal(first[1, 5].power, second[1, 5].power)
    assert not any(torch.equal(first[1, 5].power, power) for power in other_powers)


def test_seed_follows_seed_everything_and_not_the_environment(monkeypatch):
    def get_first_crops(seed=None):
        data = ESC50DataModule(test_queries=1)
        data.seed = seed
        data.prepare_data()
        data.setup("fit")
        return next(iter(data.train_dataloader())).power

    seed_everything(3)
    expected = get_first_crops()
    monkeypatch.setenv("PL_GLOBAL_SEED", "4")
    assert torch.equal(get_first_crops(), expected)
    seed_everything(4)
    assert not torch.equal(get_first_crops(), expected)
    assert torch.equal(get_first_crops(seed=3), expected)


def test_frames_hook_of_a_user_selects_the_crops():
    class LastThenSilence(Augmentation):
        def frames(self, clip, rng):
            return np.array([-1, len(clip)])

    batches = prepare_data(model=ProtoNet(augment=LastThenSilence)).create_training_batches()
    last_frames = {clip[-1].tobytes() for clip in batches.table.clips}
    for crop in batches[0, 0].power.numpy():
        assert crop[:, 0].tobytes() in last_frames
        assert not crop[:, 1].any()


@pytest.mark.parametrize("max_bytes", [0, 10**6], ids=["streamed", "resident"])
def test_feature_table_gathers_frames_and_silence(max_bytes):
    rng = np.random.default_rng(0)
    clips = [rng.random((length, 3), np.float32) for length in rng.integers(1, 9, 300)]
    table = FeatureTable(clips, torch.device("cpu"), max_bytes)
    assert (table.resident_frames is None) == (max_bytes == 0)
    clip_indices, frame_indices = rng.integers(300, size=99), rng.integers(10, size=(99, 5))
    padded_clips = np.stack([np.pad(clip, ((0, 10 - len(clip)), (0, 0))) for clip in clips])
    expected = padded_clips[clip_indices[:, None], frame_indices]
    assert np.array_equal(table.gather_crops(clip_indices, frame_indices).mT, expected)


def test_ranks_partition_the_keys():
    samplers = [EpochKeySampler(range(7), 2, rank, shuffle=False) for rank in range(2)]
    for rank, sampler in enumerate(samplers):
        sampler.set_epoch(3)
        assert list(sampler) == [(3, index) for index in range(rank, 8, 2)]


@pytest.mark.parametrize("keeps_order", [False, True])
def test_stored_clips_yield_each_clip_once_and_whole(keeps_order):
    class Store(list):
        lengths = np.array([5, 3000, 5, 9000, 3000])

    store = Store(np.full((length, 2), row, "f4") for row, length in enumerate(Store.lengths))
    subset = Subset(np.arange(1, 5), list("abab"), list("wxyz"))
    actual = [
        (int(index), int(power[0, 0]), power.shape[1])
        for clips in StoredClips(store, subset, DataRequirements(), keeps_order=keeps_order)
        for index, power in zip(clips.indices, clips.power, strict=True)
    ]
    expected = [(0, 1, 3000), (1, 2, 5), (2, 3, 9000), (3, 4, 3000)]
    assert (actual if keeps_order else sorted(actual)) == expected
