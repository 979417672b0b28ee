import math
from pathlib import Path

import fakes
import numpy as np
import pytest
import soundfile
import torch
from helpers import SHORT_RUN, get_error_message, run_fit

from audiofew import HAPPi, NoiseESC50DataModule, ProtoNet
from audiofew.augment import Augmentation
from audiofew.experiment.published import find_published_results
from audiofew.experiment.summary import summarize_run
from audiofew.features import Texture
from audiofew.models.pi_model import compute_ramp_weight
from audiofew.nn.whitening import Whitening


@pytest.fixture
def noise():
    for index, scene in enumerate(["Airplane", "cafe", "road"]):
        fakes.write_sound(Path(f"scenes/{scene}/a.flac"), 60 + index, seconds=index + 0.5)
    soundfile.write("scenes/silent.wav", np.zeros(300), 8000)
    return "scenes"


def prepare_data(model=None, **options):
    data = NoiseESC50DataModule(test_queries=1, **options)
    data.prepare_splits((model or ProtoNet(augment=Augmentation)).get_data_requirements())
    return data


def test_noise_segments_are_disjoint_between_splits(noise):
    data, spans, ratios = prepare_data(noise_root=noise), {}, set()
    for split, subset in data.splits.items():
        for row in subset.rows:
            clip, ratio = data.noise.select_segment(row, 0.25)
            spans.setdefault(clip.path, {}).setdefault(split, []).extend([clip.start, clip.end])
            ratios.add(ratio)
    assert ratios == {-6, 0, 6}
    assert {path.parent.name for path in spans} == {
        "cafe",
        "road",
        "scenes",
    }  # airplane is a test class
    for times in spans.values():
        assert (
            max(times["train"])
            <= min(times["validation"])
            <= max(times["validation"])
            <= min(times["test"])
        )
    assert all(np.isfinite(data.store[row]).all() for row in range(300))


def test_noisy_store_depends_on_noise_seed_and_content(noise):
    first = prepare_data(noise_root=noise).store.directory
    assert prepare_data(noise_root=noise, noise_seed=1).store.directory != first
    torch.manual_seed(5)
    assert prepare_data(noise_root=noise).store.directory == first
    fakes.write_sound(Path("scenes/cafe/a.flac"), 70, seconds=1.5)
    assert prepare_data(noise_root=noise).store.directory != first


def test_mixed_support_has_two_noisy_clips_and_a_clean_query():
    clean, mixed, noisy = (
        prepare_data(train_on=train_on).create_training_batches()[0, 0]
        for train_on in ("clean", "mixed", "noisy")
    )
    replaced = (mixed.power != clean.power).flatten(1).any(dim=1)
    assert torch.equal(mixed.power[replaced], noisy.power[replaced])
    assert len(mixed.support) == 4
    assert (replaced[mixed.support].sum(dim=2) == 2).all()
    assert not replaced[mixed.query].any()


def test_texture_and_features_have_the_same_audio():
    class Level(Texture):
        def groups(self, wave):
            return [wave.norm(dim=1, keepdim=True)]

    data = prepare_data(ProtoNet(texture=Level, whitening=Whitening), train_on="clean")
    clean, noisy = (data.create_clips(split).texture_store for split in ("train", "test"))
    assert (clean.transforms, noisy.transforms) == ([], [data.noise])
    assert noisy[0] != clean[0]


def test_pi_model_receives_noisy_pairs():
    paired = prepare_data(HAPPi(augment=Augmentation)).create_training_batches()[0, 0]
    assert torch.equal(
        paired.power, prepare_data(train_on="clean").create_training_batches()[0, 0].power
    )
    assert torch.equal(paired.noisy_power, prepare_data().create_training_batches()[0, 0].power)
    assert "--config noise" in get_error_message(
        "fit", "--config=proto_ha", "--model=HAPPi", *SHORT_RUN
    )


def test_consistency_loss_depends_only_on_the_noise():
    model = HAPPi(supervise="clean")
    batch = prepare_data(model, n_way=2).create_training_batches()[0, 0]

    def compute_loss(consistency, noisy_power):
        model.consistency = consistency
        return model.loss(batch._replace(noisy_power=noisy_power)).item()

    assert compute_loss(1e6, batch.power) == pytest.approx(compute_loss(0, batch.power), abs=1e-4)
    assert compute_loss(1e6, batch.noisy_power) > compute_loss(0, batch.noisy_power) + 0.1


def test_ramp_weight():
    assert [compute_ramp_weight(epoch / 100) for epoch in (0, 45, 90, 100)] == pytest.approx(
        [math.exp(-5), math.exp(-1.25), 1, 1]
    )


def test_stand_in_noise_is_not_named_as_the_benchmark(noise):
    assert prepare_data().describe()["dataset"].startswith("noiseESC-50")
    results = run_fit(
        "--config=happi",
        *SHORT_RUN,
        "--model.encoder.channels=[4,4,4]",
        f"--data.noise_root={noise}",
    )
    assert results["data"]["dataset"].endswith("with stand-in noise from scenes")
    assert results["data"]["noise"]["left_out"] == ["Airplane/a.flac"]
    assert find_published_results(results) is None  # the tests' ESC-50 is a small fake
    results["data"]["benchmark"] = "noiseESC-50"
    assert find_published_results(results).table == "4.1"
    assert "noise: a stand-in (scenes)" in summarize_run(results)


def test_missing_noise_is_refused():
    assert "--data.noise_root nowhere" in get_error_message(
        "fit", "--config=happi", *SHORT_RUN, "--data.noise_root=nowhere"
    )
