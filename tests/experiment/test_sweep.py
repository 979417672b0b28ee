import json
import os
import signal
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import fakes
import pytest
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
    wait_until,
)

from audiofew.errors import InputError
from audiofew.experiment import launch, sweep
from audiofew.experiment.configs import resolve_arguments

SMALL_ENCODER = {"model.encoder.channels": [4, 4, 4]}


def write_sweep(**content):
    Path("sweep.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return Path("sweep.yaml")


def test_plan_sweep_multiplies_configs_grid_seeds_and_folds():
    configs = {"a": "proto_net", "b": ["proto_ia", "dissertation", {"model.head.equation": 3.5}]}
    path = write_sweep(
        configs=configs, grid={"model.lr": [0.1, 0.01]}, seeds=[3, 4], folds=[1, 2, 5]
    )
    jobs = sweep.plan_sweep(path, Path("out"))
    assert len({job.directory for job in jobs}) == len({job.key for job in jobs}) == 24
    assert jobs[-1].title == "b model.lr=0.01, seed4-fold5"
    assert {
        "--model.head.equation=3.5",
        "--model.lr=0.01",
        "--seed_everything=4",
        "--data.fold=5",
    } < set(jobs[-1].arguments)


def test_sweep_selects_seeds_and_variants(capsys):
    command = "sweep", write_sweep(configs=["proto_net", "proto_ha"], seeds=[0, 1]), "--output=out"
    run_cli(*command, "--dry_run")
    all_commands = capsys.readouterr().out.splitlines()
    run_cli(*command, "--dry_run", "--seeds", 1, 7, "--only", "proto_ha")
    selected_commands = capsys.readouterr().out.splitlines()
    assert selected_commands[0] == all_commands[3]
    assert [line.rpartition("out/")[2] for line in selected_commands] == [
        "proto_ha/seed1",
        "proto_ha/seed7",
    ]
    assert "proto_net" in get_error_message(*command, "--only", "proto_fa")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"configs": ["proto_net"], "seed": [1]}, "unknown key seed"),
        ({"configs": ["proto_net"], "seeds": 3}, "list of whole numbers"),
        ({"configs": ["proto_net"], "grid": {"model.lr": 1}}, "list of values"),
        ({"configs": ["proto_net"], "options": {"seed_everything": 1}}, "sets seed_everything"),
        ({"configs": ["proto_net", "proto_net"]}, "one name"),
        ({"configs": ["proto_nett"]}, "Did you mean"),
        ({"configs": {"a": "proto_net", "b": None}}, "variant b is empty"),
        ({"configs": ["proto_net", []], "overlays": ["noise"]}, "variant 2 is empty"),
        ({"configs": {"a": ""}}, "variant a is empty"),
        ({"configs": {1: "proto_net", "1": "proto_ha"}}, "one name"),
        ({"seeds": [1]}, "needs `configs`"),
    ],
)
def test_sweep_names_errors_in_its_file(content, expected):
    assert expected in get_error_message("sweep", write_sweep(**content), "--output=out")


def test_sweep_reruns_only_changed_runs(started_jobs, monkeypatch):
    clip = next(fakes.write_esc50(Path("esc")).glob("audio/*"))
    Path("swept_helper.py").write_text("")
    source = (
        "import swept_helper\nfrom audiofew.nn.pooling import Pooling\nclass Mine(Pooling): ...\n"
    )
    Path("swept_pooling.py").write_text(source)
    config = "model: {class_path: ProtoNet}\ndata: {class_path: ESC50DataModule}\n"
    Path("own.yaml").write_text(config)
    configs = {
        "config": "own.yaml",
        "data": ["proto_net", {"data.root": "esc"}],
        "code": ["proto_net", {"model.pooling": "swept_pooling.Mine"}],
    }
    path = write_sweep(configs=configs, options=SMALL_ENCODER)

    def rerun_sweep():
        started_jobs.clear()
        run_cli("sweep", path, "--output=out", *SHORT_RUN)
        return [title.partition(",")[0] for title in started_jobs]

    assert rerun_sweep() == ["config", "data", "code"]
    clip.touch()
    Path("own.yaml").write_text(f"# only a comment\n{config}")
    assert rerun_sweep() == []
    Path("own.yaml").write_text(config.replace("ProtoNet", "ProtoFA"))
    assert rerun_sweep() == ["config"]
    fakes.write_sound(clip, 49, 5)
    assert rerun_sweep() == ["data"]
    Path("swept_pooling.py").write_text(f"{source}EDITED = True\n")
    assert rerun_sweep() == ["code"]
    Path("swept_helper.py").write_text("EDITED = True")
    assert rerun_sweep() == ["code"]
    assert len(list(Path("out/.outdated").rglob("results.json"))) == 4


def test_sweep_reports_a_failed_run_and_continues(started_jobs):
    path = write_sweep(
        configs={"bad": ["proto_net", {"data.n_way": 99}], "good": "proto_net"},
        options=SMALL_ENCODER,
    )
    message = get_error_message(
        "sweep", path, "--output=out", *(o for o in SHORT_RUN if "n_way" not in o)
    )
    assert "bad, seed0: 99-way episodes" in message
    assert read_results("out/good/seed0")["test"]


def test_sweep_gives_variants_of_one_seed_the_same_episodes(started_jobs):
    run_cli(
        "sweep",
        write_sweep(configs=["proto_net", "proto_ha"], seeds=[0, 1], options=SMALL_ENCODER),
        "--output=out",
        *SHORT_RUN,
        "--data.test_ways=[3]",
    )
    query_counts = {
        (name, seed): list(
            map(sum, read_results(f"out/{name}/seed{seed}")["confusion"]["test"]["counts"])
        )
        for name in ("proto_net", "proto_ha")
        for seed in (0, 1)
    }
    assert (
        query_counts["proto_net", 0]
        == query_counts["proto_ha", 0]
        != query_counts["proto_ha", 1]
        == query_counts["proto_net", 1]
    )


def test_sweep_resumes_after_a_kill_with_the_same_metrics():
    options = [*TINY[1:], "--trainer.max_epochs=15"]
    arguments = ["sweep", str(write_sweep(configs=["proto_ha"])), "--output=out", *options]
    directory = Path("out/proto_ha/seed0")
    with subprocess.Popen([*COMMAND, *arguments], start_new_session=True) as process:
        wait_until((directory / "metrics.csv").exists)
        os.killpg(process.pid, signal.SIGKILL)
    assert not (directory / "results.json").exists()
    run_cli(*arguments)
    assert "Epoch 1," not in directory.with_suffix(".log").read_text()
    assert get_metrics(read_results(directory)) == get_metrics(
        run_fit("--config=proto_ha", *options)
    )


def test_run_locally_runs_one_job_per_gpu(monkeypatch):
    busy, used = set(), []

    def run_job(job, slot):
        gpu = slot["CUDA_VISIBLE_DEVICES"]
        assert gpu not in busy
        busy.add(gpu)
        used.append(gpu)
        wait_until(lambda: len(used) >= 2)
        busy.remove(gpu)

    monkeypatch.setattr(launch, "run_job", run_job)
    assert sorted(launch.run_locally(range(6), launch.create_slots(1, ["3", "5"]))) == list(
        range(6)
    )
    assert set(used) == {"3", "5"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("configs:\n  a: proto_net\n  a: proto_ha", "line 3 .* duplicate key a"),
        ("configs: [proto_net]\nseeds: [0]\nseeds: [1]", "line 3 .* duplicate key seeds"),
        ("configs: [proto_net]\ngrid: {x: [1], x: [2]}", "line 2 .* duplicate key x"),
        ("configs: &a [*a]", "expands to more"),
    ],
)
def test_plan_sweep_rejects_invalid_yaml(text, expected):
    Path("sweep.yaml").write_text(text)
    with pytest.raises(InputError, match=expected):
        sweep.plan_sweep(Path("sweep.yaml"), Path("out"))


def test_plan_sweep_counts_runs_before_it_expands_them():
    path = write_sweep(configs=["missing"], grid={f"x{i}": [*range(10)] for i in range(30)})
    with pytest.raises(InputError, match="more than 100,000 runs"):
        sweep.plan_sweep(path, Path("out"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_resolve_arguments_decodes_configs_and_their_includes(encoding):
    Path("configs").mkdir()
    Path("configs/a.yaml").write_text("name: Mésange\r\nmodel: b.yaml", encoding)
    Path("configs/b.yaml").write_text("class_path: ProtoNet # é", encoding)
    arguments, options = resolve_arguments(["--config", "configs/a.yaml"])
    assert json.loads(arguments[1]) == {"name": "Mésange", "model": {"class_path": "ProtoNet"}}
    assert options == [("name", "Mésange"), ("model", "ProtoNet")]


def test_fit_reads_a_utf16_config():
    text = "name: Mésange\nmodel: {class_path: ProtoNet, init_args: {lr: 1e-3}}"
    Path("own.yaml").write_text(text, "utf-16")
    results = run_fit("--config=own.yaml", *TINY[1:], "--test=false")
    assert (results["name"], results["config"]["model"]["init_args"]["lr"]) == ("Mésange", 0.001)


def test_sweep_runs_several_seeds_on_one_gpu(monkeypatch):
    barrier, gpus = threading.Barrier(3, timeout=20), []

    def run_job(job, environment):
        barrier.wait()
        gpus.append(environment["CUDA_VISIBLE_DEVICES"])
        (job.directory / "results.json").touch()

    monkeypatch.setattr(launch, "run_job", run_job)
    path = write_sweep(configs=["proto_ha"], seeds=[0, 1, 2])
    run_cli("sweep", path, "--output=out", "--gpus=2", "--jobs=3")
    assert gpus == ["2"] * 3


def test_run_on_slurm_packs_jobs_into_tasks(monkeypatch):
    import submitit

    batches = []

    def map_array(executor, function, job_batches):
        batches.extend(job_batches)
        return [SimpleNamespace(done=lambda: True) for _ in job_batches]

    monkeypatch.setattr(submitit.SlurmExecutor, "affinity", lambda *_: 1)
    monkeypatch.setattr(submitit.SlurmExecutor, "map_array", map_array)
    monkeypatch.setattr(launch, "SLURM_POLL_INTERVAL", 0)
    assert list(launch.run_on_slurm(range(5), Path("logs"), {}, jobs_per_task=3)) == [*range(5)]
    assert batches == [(0, 1, 2), (3, 4)]


@pytest.mark.slurm
def test_sweep_runs_on_slurm():
    path = write_sweep(configs={"good": "proto_ha", "bad": ["proto_ha", {"model.lr": -1}]})
    message = get_error_message(
        "sweep", path, "--output=out", *TINY[1:], "--slurm", "time=10", "cpus_per_task=1"
    )
    assert "bad, seed0: --model.lr" in message
    assert len(list(Path("out/.slurm").glob("*_log.out"))) == 2
    assert get_metrics(read_results("out/good/seed0")) == get_metrics(run_fit(*TINY))
