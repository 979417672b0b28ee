"""Scoring checkpoints, including those that someone else made."""

import os
import re
from pathlib import Path

import fakes
import pytest
import torch
from helpers import SHORT_RUN, get_error_message, get_metrics, read_results, run_cli, run_fit

from audiofew import InputError, ProtoHA


@pytest.fixture
def best_checkpoint(trained_run):
    return trained_run / "checkpoints/best.ckpt"


@pytest.mark.parametrize(("command", "split"), [("test", "test"), ("validate", "validation")])
def test_checkpoint_alone_reproduces_the_metrics(command, split, trained_run, best_checkpoint):
    run_cli(command, "--ckpt_path", best_checkpoint, *SHORT_RUN[:2], "--output=again")
    assert read_results("again")[split] == get_metrics(read_results(trained_run))[split]


def test_command_line_overrides_the_checkpoint(best_checkpoint):
    run_cli("test", f"--ckpt_path={best_checkpoint}", "--data.test_shots=[2]", "--output=again")
    assert list(read_results("again")["test"]) == ["5way_2shot"]
    assert "other components" in get_error_message(
        "test", "--ckpt_path", best_checkpoint, "--model.features.hop=100"
    )
    assert "--ckpt_path" in get_error_message("test", "--config=proto_ha")
    assert "every clip" in get_error_message(
        "test",
        "--ckpt_path",
        best_checkpoint,
        "--data.seconds=4",
        "--trainer.limit_test_batches=0.5",
    )


def test_test_names_the_classes_that_training_saw(trained_run, best_checkpoint, capsys):
    trained_classes = read_results(trained_run)["data"]["split"]["train"][:2]
    run_cli(
        "test",
        "--ckpt_path",
        best_checkpoint,
        f"--data.test_classes={trained_classes}",
        "--output=again",
    )
    assert read_results("again")["shared_with_training"]["classes"] == trained_classes
    assert f"Also in training, 2 classes: {trained_classes[0]}" in capsys.readouterr().out


def get_model_arguments(state):
    return state["audiofew"]["config"]["model"]["init_args"]


TAMPERINGS = {
    "class path": lambda state: state["audiofew"]["config"]["model"].update(
        class_path="untrusted.Model"
    ),
    "nested class path": lambda state: get_model_arguments(state).update(
        pooling={"class_path": "untrusted.Model"}
    ),
    "bare callable": lambda state: get_model_arguments(state).update(pooling="untrusted.Model"),
    "escaped YAML": lambda state: get_model_arguments(state).update(
        pooling='{class_path: "untrusted\\x2eModel"}'
    ),
    "dotted key": lambda state: get_model_arguments(state).update(
        {"pooling.class_path": "Prototypes"}
    ),
    "its own name": lambda state: get_model_arguments(state).update(pooling="foreign.ckpt"),
    "a file's name": lambda state: state["audiofew"]["config"].update(model="indirect"),
}


@pytest.fixture
def _untrusted_modules(monkeypatch):
    Path("untrusted.py").write_text("open('ran', 'w')")
    Path("foreign.py").write_text("open('ran', 'w')")
    Path("indirect").write_text("class_path: untrusted.Model")
    monkeypatch.syspath_prepend(".")
    yield
    assert not Path("ran").exists()


@pytest.mark.usefixtures("_untrusted_modules")
@pytest.mark.parametrize("tampering", TAMPERINGS)
def test_checkpoint_cannot_name_code_to_import(tampering, best_checkpoint):
    state = torch.load(best_checkpoint, weights_only=True)
    TAMPERINGS[tampering](state)
    torch.save(state, "foreign.ckpt")
    assert "foreign.ckpt" in get_error_message("test", "--ckpt_path=foreign.ckpt")


@pytest.mark.usefixtures("_untrusted_modules")
def test_lightning_class_paths_and_trainer_options_are_ignored(best_checkpoint):
    state = torch.load(best_checkpoint, weights_only=True)
    state["hyper_parameters"] = {
        "_class_path": "untrusted.Model",
        "_instantiator": "untrusted.make",
    }
    state["audiofew"]["config"]["trainer"]["callbacks"] = [{"class_path": "untrusted.Model"}]
    torch.save(state, "foreign.ckpt")
    run_cli("test", "--ckpt_path=foreign.ckpt")
    assert ProtoHA.load_from_checkpoint("foreign.ckpt").chain.encoder.channels == 16


def test_pickled_code_damage_and_newer_formats_are_refused(best_checkpoint):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"audiofew": DirectoryCreator()}, "code.ckpt")
    Path("truncated.ckpt").write_bytes(best_checkpoint.read_bytes()[:5000])
    torch.save({"audiofew": {"format": 99}}, "new.ckpt")
    for name, expected in {
        "code.ckpt": "more than weights",
        "truncated.ckpt": "damaged",
        "new.ckpt": "newer",
    }.items():
        assert expected in get_error_message("test", "--ckpt_path", name)
        with pytest.raises(InputError, match=name):
            ProtoHA.load_from_checkpoint(name)
    assert not Path("ran").exists()


def fit_tiny(*arguments):
    return run_fit(*arguments, *SHORT_RUN, "--model.encoder.channels=[4,4,4]", "--test=false")


def write_classes(directory, labels):
    for label in labels:
        for take in range(6):
            fakes.write_sound(Path(directory, f"class{label}/private{take}.wav"), label, take)
    return Path(directory).absolute()


def test_test_accepts_another_head_without_weights(best_checkpoint):
    run_cli("test", "--ckpt_path", best_checkpoint, "--model.head=Ridge", "--output=ridge")
    results = read_results("ridge")
    assert (results["name"], results["parts"]["head"]["name"]) == (
        "Proto-HA with Ridge head",
        "Ridge",
    )
    assert results["replaced_head"] == "InstanceAttention"
    untrained_head = "--model.head=InstanceAttention", "--model.head.equation=3.5"
    assert "other components" in get_error_message(
        "test", "--ckpt_path", best_checkpoint, *untrained_head
    )


def test_test_fits_the_training_mean_of_a_replaced_head(best_checkpoint):
    run_cli("test", "--ckpt_path", best_checkpoint, "--model.head=SimpleShot", "--output=simple")
    assert read_results("simple")["test"]["5way_5shot"]["accuracy"] > 0.25


@pytest.mark.parametrize(("command", "split"), [("test", "test"), ("validate", "validation")])
def test_evaluation_on_another_dataset_uses_all_unseen_classes(command, split):
    data = "--data=FolderDataModule", f"--data.root={write_classes('first', range(7))}"
    class_lists = "--data.val_classes=[class3,class4]", "--data.test_classes=[class5,class6]"
    fit_tiny("--config=proto_net", *data, *class_lists)
    other_root = write_classes("second", [0, *range(10, 20)])
    run_cli(
        command, "--ckpt_path=run/checkpoints/best.ckpt", f"--data.root={other_root}", "--output=b"
    )
    results = read_results("b")
    assert results["data"]["split"][split] == [f"class{label}" for label in range(10, 20)]
    assert "10way_5shot" in results[split]


def test_run_files_hold_no_file_names_or_absolute_paths(capsys):
    root = write_classes("clips", range(7))
    expected = fit_tiny("--config=proto_net", "--data=FolderDataModule", f"--data.root={root}")
    checkpoint_path = "run/checkpoints/best.ckpt"
    for path in [
        *Path("run/checkpoints").iterdir(),
        Path("run/model.safetensors"),
        Path("run/results.json"),
    ]:
        assert b"private" not in path.read_bytes()
        assert bytes(root.parent) not in path.read_bytes()
    run_cli("validate", "--ckpt_path", checkpoint_path, *SHORT_RUN[:2], "--output=again")
    assert read_results("again")["validation"] == expected["validation"]
    trained_classes = expected["data"]["split"]["train"][:2]
    run_cli("test", "--ckpt_path", checkpoint_path, f"--data.test_classes={trained_classes}")
    assert re.search(r"Also in training\D*12 source", capsys.readouterr().out)


def test_fast_dev_run_tests_one_batch_and_writes_nothing(best_checkpoint):
    run_cli("test", "--ckpt_path", best_checkpoint, "--data.seconds=4", "--trainer.fast_dev_run=1")
    assert not Path("runs").exists()
