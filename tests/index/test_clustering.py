"""Clustering an index."""

import csv
import itertools
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, run_cli
from sounds import CLASSES, RATE, generate_sound, write_audio, write_examples

from audiofew import InputError, SoundIndex


def test_cluster_finds_the_kinds_and_the_unusual_sound():
    write_examples("audio", CLASSES, range(8))
    index = SoundIndex.build("audio", "index")
    clusters = index.cluster().clusters
    kinds = [{Path(hit.file).parent.name for hit in c.stretches + c.typical} for c in clusters]
    assert sorted(map(sorted, kinds)) == [[kind] for kind in CLASSES]
    assert [(c.file_count, len(c.typical)) for c in clusters] == [(8, 4)] * 3
    write_examples("audio", ["knock"], [0])
    index.update("audio")
    assert Path(index.cluster().unusual[0].file).parent.name == "knock"


def test_cluster_command_partitions_the_recordings(index):
    run_cli("cluster", index.directory, "--output", "kinds.csv", "--cluster_count", 4)
    rows = list(csv.DictReader(Path("kinds.csv").read_text().splitlines()))
    assert {row["cluster"] for row in rows} == {"1", "2", "3", "4", "unusual"}
    for file in index.files:
        members = [r for r in rows if r["file"] == file.path and r["cluster"] != "unusual"]
        times = sorted((float(row["start"]), float(row["end"])) for row in members)
        assert (times[0][0], times[-1][1]) == (0, 12)
        assert all(left[1] == right[0] for left, right in itertools.pairwise(times))
    assert Path("kinds.png").read_bytes().startswith(b"\x89PNG")


def test_cluster_handles_tiny_indexes():
    index = SoundIndex.build(write_audio("audio/silent.wav", np.zeros(RATE)), "index")
    assert index.search((generate_sound("buzz"), RATE)) == []
    with pytest.raises(InputError, match="no sound"):
        index.cluster()
    for count, kind in enumerate(CLASSES, start=1):
        index.update(write_audio(f"audio/{kind}.wav", generate_sound(kind)))
        assert len(index.cluster(5).clusters) == count
        assert index.cluster().clusters
    shutil.rmtree("audio")
    assert index.plot_clusters(index.cluster()).startswith(b"\x89PNG")


def test_manual_page_runs(archive, recognizer_path, capsys):
    shutil.copytree(archive, "recordings")
    shutil.copy(archive / "site1/a.wav", "night1.wav")
    for path in recognizer_path.parent.glob("plain.*"):
        shutil.copy(path, path.name.replace("plain", "sounds"))
    page = (ROOT / "docs/search.md").read_text()
    for line in re.findall(r"```sh\n(.*?)```", page, re.DOTALL)[0].splitlines():
        run_cli(*shlex.split(line, comments=True)[1:])
    assert len(list(Path("clips").iterdir())) == 10
    capsys.readouterr()
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    assert "site2/c.wav 8." in capsys.readouterr().out
