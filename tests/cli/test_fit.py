import re
import shutil
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import fakes
import numpy as np
import pytest
import soundfile
import torch
import yaml
from helpers import (
    COMMAND,
    SHORT_RUN,
    TINY,
    get_error_message,
    get_metrics,
    read_results,
    run_cli,
    run_fit,
    run_process,
    wait_until,
)

from audiofew.cli.training_parser import parse_request
from audiofew.models import BaseTask, schedules

SETTINGS = ["5way_1shot", "5way_5shot"]


def test_run_directory_suffices_to_repeat_the_run(trained_run):
    names = {path.relative_to(trained_run).as_posix() for path in trained_run.rglob("*")}
    assert {"config.yaml", "model.safetensors", "metrics.csv", "checkpoints/last.ckpt"} < names
    results = read_results(trained_run)
    assert list(results["test"]) == SETTINGS
    assert {"accuracy", "ci95", "sources_apart"} == set(results["test"]["5way_5shot"])
    assert (results["format"], results["seed"], results["steps"]) == (2, 0, 6)
    assert results["fit_seconds"] >= 0
    assert results["versions"]["torch"] == torch.__version__.partition("+")[0]
    assert get_metrics(run_fit("--config", trained_run / "config.yaml")) == get_metrics(results)
    assert get_metrics(
        run_fit("--config", trained_run / "config.yaml", "--seed_everything=1", output="b")
    ) != get_metrics(results)


def test_fit_prints_results_to_stdout_and_creates_new_directories(capsys):
    for _ in range(2):
        run_cli("fit", *TINY, "--test=false")
    out, err = capsys.readouterr()
    assert "2-way 5-shot" in out
    assert "Epoch 1" in err
    assert "Epoch" not in out
    assert [read_results(directory)["test"] for directory in Path("runs").iterdir()] == [{}, {}]


@pytest.mark.parametrize("step", [0, 3, 5])
def test_resumed_run_gives_the_same_metrics(step, trained_run, monkeypatch, capsys):
    def interrupt(model, *_):
        if model.global_step == step:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):  # noqa: PT012
        patch.setattr(BaseTask, "on_train_batch_start", interrupt)
        run_cli("fit", *TINY, "--trainer.max_epochs=3")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Lightning leaves it ignored
    assert "To resume: audiofew fit" in capsys.readouterr().err
    (directory,) = Path("runs").iterdir()
    assert "model.lr was" in get_error_message(
        "fit", "--ckpt_path", directory / "checkpoints/last.ckpt", "--model.lr=1"
    )
    run_cli("fit", "--ckpt_path", directory / "checkpoints/last.ckpt", *SHORT_RUN[:2])
    assert get_metrics(read_results(directory)) == get_metrics(read_results(trained_run))
    assert read_results(directory)["history"] == read_results(trained_run)["history"]


def test_interrupt_prints_a_command_that_finishes_the_run():
    command = [*COMMAND, "fit", *TINY, "--trainer.max_epochs=12", "--output=run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(Path("run/metrics.csv").exists)
        process.send_signal(signal.SIGINT)
        err = process.communicate()[1]
    assert process.returncode == 130
    assert "Traceback" not in err
    run_cli(*err.partition("To resume: audiofew")[2].splitlines()[0].split())
    assert get_metrics(read_results("run")) == get_metrics(
        run_fit(*TINY, "--trainer.max_epochs=12", output="whole")
    )


def test_extending_a_finished_run_leaves_it_unchanged(trained_run):
    before = read_results(trained_run)
    run_cli("fit", "--ckpt_path", trained_run / "checkpoints/last.ckpt", "--trainer.max_epochs=4")
    (longer,) = Path("runs").iterdir()
    assert (read_results(longer)["steps"], read_results(trained_run)) == (8, before)
    assert read_results(longer)["extended"]
    assert not before["extended"]


def test_output_directory_is_never_overwritten(trained_run, capsys):
    shutil.copytree(trained_run, "run")
    assert run_fit(*TINY, "--trainer.max_epochs=3") == read_results(trained_run)
    assert "Finished earlier" in capsys.readouterr().out
    assert "seed_everything was 0" in get_error_message(
        "fit", *TINY, "--seed_everything=1", "--output=run"
    )
    assert "other options" in get_error_message("fit", *TINY, "--output=run")
    fakes.write_sound(Path("mine/a.wav"))
    assert "holds other files" in get_error_message("fit", *TINY, "--output=mine")


def test_best_checkpoint_has_the_best_validation_accuracy():
    results = run_fit(
        *TINY, "--trainer.max_epochs=6", "--model.schedule=step", "--data.val_episodes=40"
    )
    curve = [epoch["validation"] for epoch in results["history"]]
    assert len(set(curve)) > 1
    assert (
        curve[results["chosen_epoch"] - 1]
        == max(curve)
        == results["validation"]["2way_5shot"]["accuracy"]
    )


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--data.n_wya=5", "n_wya"),
        ("--data.n_way=many", "--data.n_way: Expected type: int"),
        ("--model.optimizer=lion", "adamw"),
        ("--model.lr=-1", "--model.lr -1"),
        ("--trainer.max_epoch=x", "max_epoch"),
        ("--model.head.equation=3.7", "3.5 or 3.6"),
        ("--model.pooling=Nothing", "Nothing"),
        ("--model.features.bands=40", "features.bands"),
        ("--data.n_way=9", "9 training classes, but there are 8"),
        ("--data.test_ways=[6]", "--data.test_ways"),
        ("--data.n_shot=8", "sound_"),
        ("--data.test_queries=15", "needs 16 clips"),
        ("--data.test_episodes=0", "--data.test_episodes"),
        ("--data.test_classes=[sound_01, owl]", "owl"),
        ("--trainer.accelerator=abacus", "abacus"),
        ("--trainer.precision=bf16-true", "--trainer.precision must be"),
        ("--trainer.strategy=ddp_spawn", "spawning"),
        ("--trainer.val_check_interval=3", "an epoch's 2 steps"),
        ("--config=proto_hq", "Did you mean"),
        ("--ckpt_path=nothing.ckpt", "nothing.ckpt"),
    ],
)
def test_invalid_option_is_refused_before_training(option, expected):
    message = get_error_message("fit", *TINY, option)
    assert expected in message
    assert len(message.splitlines()) < 25
    assert not re.search(
        r"Subtype|Parser key|class_path|NoneType|typing\.|<class|Namespace|`\w+`[.,]", message
    )
    assert not Path("runs").exists()


def test_every_invalid_clip_is_named_before_training():
    missing, empty, truncated, nan, silent, short = sorted(
        fakes.write_esc50(Path("esc")).glob("audio/*")
    )[:6]
    arguments = (
        "--config=proto_net",
        "--data.root=esc",
        *SHORT_RUN,
        "--model.encoder.channels=[4,4,4]",
    )
    missing.unlink()
    empty.write_bytes(b"")
    truncated.write_bytes(truncated.read_bytes()[:3000])
    soundfile.write(nan, np.full(4000, np.nan), 16000, "FLOAT")
    message = get_error_message("fit", *arguments)
    assert all(path.name in message for path in (missing, empty, truncated, nan))

    for path in (missing, empty, truncated, nan, silent):
        soundfile.write(path, np.zeros(4000), 16000)
    soundfile.write(short, np.zeros(1000), 16000)
    assert short.name in get_error_message("fit", *arguments)
    assert not Path("runs").exists()
    soundfile.write(short, np.zeros(4000), 16000)
    assert "altered" in run_fit(*arguments)["data"]["dataset"]


def test_print_config_shows_overlays_and_overrides(capsys):
    with pytest.raises(SystemExit, match="0"):
        run_cli(
            "fit",
            "--config=proto_ia",
            "--config",
            "dissertation",
            "--model.lr=0.5",
            "--print_config",
        )
    config = yaml.safe_load(capsys.readouterr().out)
    assert (config["model"]["init_args"]["lr"], config["trainer"]["max_epochs"]) == (0.5, 60)


@pytest.mark.parametrize(
    ("config", "features", "hop", "planes"),
    [
        ("mcta", "LogMel", 497, 1),
        ("mcta", "IMFogram", 1000, 1),
        ("proto_ha", "DeltaLogMel", 512, 3),
    ],
)
def test_component_has_its_own_defaults(config, features, hop, planes):
    arguments = f"--config={config}", "--model.features.bands=130", f"--model.features={features}"
    component = parse_request("fit", list(arguments)).model.chain.features
    assert (component.hop, component.planes, component.bands) == (hop, planes, 130)


def test_options_survive_a_later_change_of_class():
    Path("configs").mkdir()
    Path("configs/model.yaml").write_text("class_path: HAPPi\ninit_args: {head: Prototypes}")
    Path("configs/overlay.yaml").write_text("model: model.yaml\ntrainer: {gradient_clip_val: 1e-3}")
    options = "--config=proto_ha", "--data.n_way=4", "--model.lr=0.5", "--model.head.sharpness=3"
    for overlay in (
        ["--config", "configs/overlay.yaml"],
        ["--model", "HAPPi", "--model.head=Prototypes"],
    ):
        request = parse_request("fit", [*options, "--config=noise", *overlay])
        model, head = request.model, request.model.chain.head
        assert (type(model).__name__, model.lr, model.consistency) == ("HAPPi", 0.5, 1)
        assert (type(head).__name__, head.sharpness) == ("Prototypes", 3)
        assert (request.data.has_noisy_pairs, request.data.n_way) == (True, 4)
        assert request.trainer_options["gradient_clip_val"] in (None, 0.001)
        assert "prior_init_args" not in str(request.config)


def test_help_imports_no_heavy_library():
    code = "import sys, atexit; atexit.register(lambda: print(*sys.modules))\n"
    code += "import audiofew.cli; audiofew.cli.main(['--help'])"
    output_words = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stdout.split()
    assert "sweep" in output_words
    assert not {"torch", "numpy"} & set(output_words)


def test_quickstart_prints_only_its_own_messages():
    options = "--trainer.max_epochs=1", "--data.episodes_per_epoch=1", "--data.test_episodes=9"
    process = run_process("fit", "--config=quickstart", *TINY[1:5], *TINY[-5:], *options)
    own_prefixes = "Generating sounds", "Computing features", "Training Proto-HA", "Epoch 1"
    assert [line for line in process.stderr.splitlines() if not line.startswith(own_prefixes)] == []


def test_fit_leaves_the_warning_filters_unchanged(trained_run):
    filters = list(warnings.filters)
    run_cli("test", "--ckpt_path", trained_run / "checkpoints/best.ckpt")
    assert warnings.filters == filters


@pytest.mark.parametrize("schedule", ["plateau", "step"])
def test_epoch_schedule_continues_across_a_resume(schedule, monkeypatch):
    monkeypatch.setattr(schedules, "EPOCHS_PER_DECAY", 2)
    monkeypatch.setattr(schedules, "MAX_STAGNANT_EPOCHS", 1)
    arguments = *TINY, "--model.lr=0.05", "--test=false"
    scheduled = *arguments, f"--model.schedule={schedule}"
    expected = run_fit(*scheduled, "--trainer.max_epochs=5", output="whole")["history"]
    run_fit(*scheduled, "--trainer.max_epochs=2", output="start")
    resumed = run_fit(
        *scheduled, "--trainer.max_epochs=5", "--ckpt_path=start/checkpoints/last.ckpt"
    )
    assert resumed["history"] == expected
    constant = run_fit(
        *arguments, "--model.schedule=constant", "--trainer.max_epochs=5", output="b"
    )
    assert constant["history"] != expected
