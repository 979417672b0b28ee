"""Checks that requirements-inference.txt is enough, by hiding every other installed package."""

import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from helpers import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from sounds import generate_recording, write_audio, write_examples

pytest.importorskip("onnxruntime")

LINES = (ROOT / "requirements-inference.txt").read_text().splitlines()
REQUIREMENTS = [Requirement(line) for line in LINES if not line.startswith("#")]
SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
from audiofew.cli import main
for command in (
    "enroll ex --output a.safetensors",
    "update a.safetensors --remove buzz/0.wav",
    "evaluate ex",
    "predict a.safetensors ex",
    "embed ex --output a.npz",
    "explain a.safetensors ex/buzz/0.wav --output a.png",
    "detect a.safetensors site.wav --output events.csv",
    "score events.csv events.csv",
):
    main(command.split())
"""


def find_distributions():
    """Return the names of the requirements and of all that they require."""
    names, pending = set(), list(REQUIREMENTS)
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        is_needed = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if is_needed and name not in names:
            names.add(name)
            pending += map(Requirement, metadata.requires(name) or ())
    return names


def test_inference_requirements_have_the_versions_of_pyproject():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    expected = {item.name: item.specifier for item in map(Requirement, dependencies)}
    assert all(item.specifier == expected[item.name] for item in REQUIREMENTS)


def test_inference_requirements_take_under_400_mb_without_bytecode():
    files = [file for name in find_distributions() for file in metadata.files(name)]
    paths = [Path(file.locate()) for file in files if file.suffix != ".pyc"]
    assert sum(path.stat().st_size for path in paths if path.is_file()) < 390e6  # we add 9 MB


def test_inference_commands_need_only_the_inference_requirements():
    available = find_distributions() | {"audiofew"}
    hidden_modules = [
        module
        for module, names in metadata.packages_distributions().items()
        if not available & set(map(canonicalize_name, names))
        and module not in sys.stdlib_module_names
    ]
    assert {"torch", "scipy", "pandas"} <= set(hidden_modules)
    write_examples("ex", ["buzz", "chirp"], range(3))
    write_audio("site.wav", generate_recording([(2, "chirp")], seconds=5))
    command = [sys.executable, "-c", SCRIPT, *hidden_modules]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert "chirp" in Path("events.csv").read_text()
