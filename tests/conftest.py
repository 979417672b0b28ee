"""Keeps every test off the network and away from the user's own directories."""

import os
import sys

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test workers share the cores

import fakes
import pytest
import torch
from helpers import TINY, run_cli, run_fit
from hypothesis import settings
from sounds import write_examples

from audiofew import Recognizer
from audiofew.experiment import launch

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _isolate_environment(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            "AUDIOFEW_DATA",
            "AUDIOFEW_CACHE",
            "WANDB_CONFIG_DIR",
            "WANDB_CACHE_DIR",
            "WANDB_DATA_DIR",
        ):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("WANDB_MODE", "offline")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("GLOO_SOCKET_IFNAME", "lo" if os.uname().sysname == "Linux" else "lo0")
        patch.setenv("MASTER_ADDR", "127.0.0.1")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.chdir(home)
        fakes.write_all(home / "audiofew_data")  # so that no default starts a download
        yield


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delenv("PL_GLOBAL_SEED", raising=False)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    """The directory of a finished, tiny Proto-HA run. Tests only read it."""
    directory = tmp_path_factory.mktemp("trained") / "run"
    run_fit(*TINY, "--trainer.max_epochs=3", output=directory)
    return directory


@pytest.fixture
def started_jobs(monkeypatch):
    """Runs a sweep's jobs in this process, and lists their titles."""
    titles = []

    def run_in_process(jobs, _):
        for job in jobs:
            titles.append(job.title)
            try:
                run_cli("fit", *job.arguments)
            except SystemExit as stop:
                job.log.write_text(str(stop.code))
            yield job

    monkeypatch.setattr(launch, "run_locally", run_in_process)
    return titles


@pytest.fixture(scope="session")
def recognizer_path(tmp_path_factory):
    """A recognizer of the three simple sounds. Tests only read it."""
    directory = tmp_path_factory.mktemp("recognizer")
    Recognizer.enroll(write_examples(directory / "examples")).save(directory / "plain.safetensors")
    return directory / "plain.safetensors"


@pytest.fixture(scope="session")
def recognizer(recognizer_path):
    return Recognizer.load(recognizer_path)
