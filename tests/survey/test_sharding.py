import pickle
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import get_error_message, run_cli
from sounds import CLASSES, generate_recording, write_audio

from audiofew.utils import slurm


@pytest.fixture
def arguments(recognizer_path):
    for index, kind in enumerate(CLASSES):
        write_audio(f"field/{index}.wav", generate_recording([(1, kind)], 3))
    return "detect", recognizer_path, "field"


def test_failed_shard_costs_only_its_files(arguments, monkeypatch):
    def run_job_array(function, shards, log_directory, options):
        def fail():
            raise RuntimeError

        yield 1, SimpleNamespace(result=fail, paths=SimpleNamespace(stderr="task.log"))
        results = pickle.loads(pickle.dumps(function))(shards[0])
        yield 0, SimpleNamespace(result=lambda: results)

    monkeypatch.setattr(slurm, "run_job_array", run_job_array)
    message = get_error_message(*arguments, "--output=sharded.csv", "--shards=2", "--slurm")
    assert "field/1.wav: its Slurm task failed; see task.log" in message
    run_cli(*arguments[:2], "field/0.wav", "field/2.wav", "--output=local.csv")
    assert Path("sharded.csv").read_text() == Path("local.csv").read_text()


@pytest.mark.slurm
def test_shards_on_slurm_merge_to_the_local_result(arguments, monkeypatch, tmp_path):
    run_cli(*arguments, "--output=local.csv")
    monkeypatch.setenv("AUDIOFEW_CACHE", str(tmp_path / "empty_cache"))
    run_cli(*arguments, "--output=sharded.csv", "--shards=2", "--slurm", "cpus_per_task=1")
    assert Path("sharded.csv").read_text() == Path("local.csv").read_text()
    assert len(Path("local.csv").read_text().splitlines()) == 4
