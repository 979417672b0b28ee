"""The GPU tests' own sandbox. They also run from source on a host with another Python."""

import fakes
import pytest
import torch


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory):
    if not torch.cuda.is_available():
        pytest.fail("These tests need a CUDA device.")
    directory = tmp_path_factory.mktemp("gpu")
    fakes.write_all(directory / "data")
    return directory


@pytest.fixture(autouse=True)
def _isolate_test(data_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("AUDIOFEW_DATA", str(data_directory / "data"))
    monkeypatch.setenv("AUDIOFEW_CACHE", str(data_directory / "cache"))
    monkeypatch.chdir(tmp_path)
