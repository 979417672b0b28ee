"""Takes every YAML in experiments/ through the real command line, on tiny data."""

import shlex
from pathlib import Path

import pandas as pd
import pytest
from helpers import SHORT_RUN, TINY_DATA, get_error_message, run_cli, run_fit

from audiofew.cli.training_parser import parse_request
from audiofew.experiment import configs, methods, sweep
from audiofew.experiment.comparison import compare_runs, load_runs

SHIPPED = configs.list_shipped_configs()
SUPERVISED_OVERLAYS = "dcase201", "urbansound8k", "at_16khz", "augment", "mixup", "supervised"
REDUNDANT_SWEEPS = {
    f"sweeps/{name}"
    for name in ("chou_2", "wang_2_3_urbansound8k", *(f"wang_3_{n}" for n in range(2, 7)))
}
TESTED_SEPARATELY = (
    "bundled",
    "pretrained",
    "recipes/fine_tune",
    "sweeps/pretrained_frozen",
)
FEWER_SOUNDS = "--data.classes=15", "--data.clips=8", "--data.seconds=0.5"


def check_config(*arguments, output="run"):
    """Run a config on few and short clips, with few bands and frames, and check its results."""
    options = configs.flatten_config(parse_request("fit", list(map(str, arguments))).config)
    tiny = ["--model.features.sample_rate=8000", "--model.features.hop=4096", "--data.batch_size=4"]
    tiny += ["--trainer.limit_train_batches=2", "--trainer.check_val_every_n_epoch=1"]
    if "Synthetic" in options["data"]:
        tiny += FEWER_SOUNDS
    if options["model.encoder"].endswith(("ProtoCNN", "ChouCNN")):
        tiny += [f"--model.encoder.channels={[4] * len(options['model.encoder.channels'])}"]
    elif options["model.encoder"].endswith(("AtrousCNN", "TSCNN10")):
        tiny += ["--model.features.bands=16"]
    if options["model.encoder"].endswith("CRNN"):
        tiny += ["--model.encoder.channels=4"]
    if options["model.encoder"].endswith("ChouCNN"):
        tiny += ["--model.features.bands=16"]
    results = run_fit(*arguments, *SHORT_RUN, *tiny, "--test=true", output=output)
    assert results["steps"] == 2
    assert results["test"]
    assert all(0 <= score["accuracy"] <= 1 for score in results["test"].values())
    return results


def test_bundled_recipe_trains_and_is_refused_as_a_benchmark():
    few = "--data.classes=12", "--data.clips=6", "--trainer.limit_train_batches=1"
    results = run_fit("--config=bundled", *few, *SHORT_RUN, "--model.encoder.channels=[4,4,4,4]")
    assert (results["data"]["protocol"], results["test"]) == ("52/10/0", {})
    test = "test", "--ckpt_path=run/checkpoints/best.ckpt", "--data=ESC50DataModule"
    assert "no benchmark" in get_error_message(*test, *SHORT_RUN)


@pytest.mark.parametrize(
    "name", [n for n in SHIPPED if not n.startswith("sweeps/") and n not in TESTED_SEPARATELY]
)
def test_fit_runs_config(name):
    supervised = any(word in name for word in SUPERVISED_OVERLAYS) and "episodes" not in name
    base = "chou_siamese" if name.endswith(("chou", "similarity")) else "proto_ha"
    base = ["--config=mcta", "--config=no_augmentation"] if supervised else [f"--config={base}"]
    check_config(*(base if "/" in name else []), "--config", SHIPPED[name])


@pytest.mark.parametrize(
    "name",
    [name for name in SHIPPED if name.startswith("sweeps/") and name not in TESTED_SEPARATELY],
)
def test_fit_runs_last_job_of_sweep(name, capsys):
    run_cli("sweep", name, "--output=out", "--dry_run")
    commands = [shlex.split(line)[2:] for line in capsys.readouterr().out.splitlines()]
    check_config(*commands[-1])


def test_leaderboard_reuses_one_encoder_on_the_same_episodes(started_jobs):
    jobs = sweep.plan_sweep(SHIPPED["sweeps/leaderboard"], Path("out"), seeds=[0])
    names = [job.title.removesuffix(", seed0") for job in jobs if job.stage]
    options = [option for option in SHORT_RUN if "max_epochs" not in option]
    options += [*TINY_DATA, "--trainer.max_steps=1", "--model.encoder.channels=[4,4,4]"]
    run_cli("sweep", "leaderboard", "--output=out", "--seeds=0", *options, "--only", *names)
    assert started_jobs[0] == "Classifier baseline, seed0"
    runs, _ = load_runs([Path("out")])
    assert len(runs) == 10
    assert {run["name"] for run in runs if run["steps"]} == {
        "Classifier baseline",
        "Meta-Baseline",
        "FEAT",
    }
    labels = [comparison.evaluation_label for comparison in compare_runs(runs)]
    assert labels == ["", "transductive"]


@pytest.mark.parametrize("name", [name for name in SHIPPED if name.startswith("sweeps/tune_")])
def test_tuning_sweep_never_scores_the_test_split(name):
    for job in sweep.plan_sweep(SHIPPED[name], Path("out")):
        assert parse_request("fit", job.arguments).config["test"] is False


def test_sweeps_cover_every_published_method():
    """Names each variant of each sweep as the report would, from its parsed options."""
    method_names = set()
    for name in (
        name
        for name in SHIPPED
        if name.startswith(("sweeps/wang", "sweeps/chou")) and name not in REDUNDANT_SWEEPS
    ):
        jobs = sweep.plan_sweep(SHIPPED[name], Path("out"))
        for job in {job.directory.parent: job for job in jobs}.values():
            options = configs.flatten_config(parse_request("fit", job.arguments).config)
            method_names.add(
                methods.get_method_name(options, "ESC-50" if "ESC" in options["data"] else "other")
            )
    assert method_names == set(pd.read_csv(Path(methods.__file__).with_name("published.csv")).model)


def test_attention_variants_share_one_recipe():
    runs = [
        run_fit(f"--config=proto_{name}", *SHORT_RUN, output=name)
        for name in ("net", "ia", "fa", "ha")
    ]
    assert [run["name"] for run in runs] == ["Proto-Net", "Proto-IA", "Proto-FA", "Proto-HA"]
    options = [configs.flatten_config(run["config"]) for run in runs]
    differing = {key for key in options[-1] if len({str(o.get(key)) for o in options}) > 1}
    assert {key for key in differing if not key.startswith(("model.pooling", "model.head"))} == {
        "model"
    }
    assert len({o["model.head.sharpness"] for o in options}) == 1


def test_configs_are_listed_and_printed(capsys):
    run_cli("configs")
    assert len(capsys.readouterr().out.splitlines()) == 1 + len(SHIPPED)  # with the header
    run_cli("configs", "proto_ha")
    assert "ProtoHA" in capsys.readouterr().out
