"""`fit` in a user's own Slurm job: with simulated variables, and on a real Slurm if marked so."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, TINY, get_error_message, read_results, run_cli, run_fit, wait_until
from pytorch_lightning.utilities import rank_zero_only

from audiofew.models import BaseTask

ARGUMENTS = *TINY, "--trainer.max_epochs=3"
FIT = shlex.join([*COMMAND, "fit", *ARGUMENTS])


@pytest.fixture
def set_job_variables(monkeypatch):
    def set_variables(**variables):
        defaults = {"JOB_ID": 7, "JOB_NAME": "train", "NTASKS": 1, "PROCID": 0, "LOCALID": 0}
        for name, value in (defaults | variables).items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        monkeypatch.setattr(rank_zero_only, "rank", variables.get("PROCID", 0))  # as on import

    return set_variables


def test_fit_ignores_the_hpc_checkpoint_of_another_run(set_job_variables, trained_run):
    expected = run_fit(*ARGUMENTS, "--seed_everything=1", output="outside")
    Path("runs").mkdir()
    shutil.copy(trained_run / "checkpoints/last.ckpt", "runs/hpc_ckpt_1.ckpt")
    set_job_variables()
    actual = run_fit(*ARGUMENTS, "--seed_everything=1")
    assert (actual["history"], actual["test"]) == (expected["history"], expected["test"])


@pytest.mark.parametrize("variables", [{"PROCID": 1}, {"NTASKS": 4}, {"NTASKS": 4, "PROCID": 3}])
def test_task_with_one_device_is_a_run_of_its_own(variables, set_job_variables, trained_run):
    set_job_variables(**variables)
    assert run_fit(*ARGUMENTS)["history"] == read_results(trained_run)["history"]


def test_task_count_that_does_not_match_the_devices_is_refused(set_job_variables):
    set_job_variables(NTASKS=4, STEP_NUM_TASKS=4)
    assert "--ntasks-per-node 2" in get_error_message("fit", *TINY, "--trainer.devices=2")


def test_signal_requeues_and_the_restart_resumes_its_own_run(
    set_job_variables, trained_run, monkeypatch
):
    def preempt(model, *_):
        if model.global_step == 3:
            os.kill(os.getpid(), signal.SIGUSR1)
            raise SystemExit

    Path("scontrol").write_text('#!/bin/sh\necho "$@" > requested\n')
    Path("scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    set_job_variables()
    with monkeypatch.context() as patch:
        patch.setattr(BaseTask, "on_train_batch_start", preempt)
        with pytest.raises(SystemExit):
            run_cli("fit", *ARGUMENTS)
    assert Path("requested").read_text() == "requeue 7\n"
    (directory,) = Path("runs").iterdir()

    set_job_variables(RESTART_COUNT=1)
    run_cli("fit", *ARGUMENTS, "--seed_everything=1")
    assert not (directory / "results.json").exists()
    run_cli("fit", *ARGUMENTS)
    assert read_results(directory)["history"] == read_results(trained_run)["history"]
    assert len(list(Path("runs").iterdir())) == 2


def submit_job(script, *options):
    Path("job.sh").write_text(f"#!/bin/bash\n{script}\n")
    command = ["sbatch", "--parsable", "--output=job.log", "--open-mode=append", *options, "job.sh"]
    return subprocess.check_output(command, text=True).strip()


def get_job_state(job_id):
    command = ["squeue", "--noheader", "--format=%T", "--states=all", f"--jobs={job_id}"]
    return subprocess.check_output(command, text=True).strip()


def wait_for_success(job_id):
    wait_until(lambda: get_job_state(job_id) in ("COMPLETED", "FAILED"), 280)
    assert get_job_state(job_id) == "COMPLETED", Path("job.log").read_text()


@pytest.mark.slurm
def test_real_requeue_resumes_only_the_signalled_run():
    long_fit = f"{FIT} --trainer.max_epochs=80"
    job_id = submit_job(f"exec {long_fit}", "--ntasks=1", "--requeue")
    wait_until(lambda: any(Path().glob("runs/*/metrics.csv")))
    subprocess.run(["scancel", "--batch", "--signal=USR1", job_id], check=True)
    wait_until(lambda: get_job_state(job_id) == "PENDING")
    (directory,) = Path("runs").iterdir()
    assert not (directory / "results.json").exists()
    subprocess.run(["scontrol", "update", f"JobId={job_id}", "StartTime=now"], check=True)
    wait_for_success(job_id)
    assert list(Path("runs").iterdir()) == [directory]
    assert read_results(directory)["steps"] == 160
    assert Path("job.log").read_text().count("Epoch 1,") == 1

    wait_for_success(submit_job(f"{FIT} --seed_everything=1 --output=later", "--ntasks=1"))
    expected = run_fit(*ARGUMENTS, "--seed_everything=1")
    assert read_results("later")["history"] == expected["history"]


@pytest.mark.slurm
def test_real_tasks_train_one_seed_each():
    task = f"{FIT} --seed_everything=$SLURM_PROCID --output=seed$SLURM_PROCID"
    wait_for_success(submit_job(f"srun bash -c {shlex.quote(task)}", "--ntasks=2"))
    first, second = read_results("seed0"), read_results("seed1")
    assert (first["seed"], second["seed"]) == (0, 1)
    assert first["history"] != second["history"]


@pytest.mark.slurm
def test_real_tasks_form_one_distributed_run():
    script = f"srun {FIT} --trainer.devices=2 --output=run"
    wait_for_success(submit_job(script, "--ntasks-per-node=2"))
    assert read_results("run")["machine"]["devices"] == 2
