"""Env-FSD50K at a tenth of the dissertation's size and at all of it, on generated audio. Linux only."""

import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soundfile

from audiofew.datasets.env_fsd50k import read_leaf_classes
from audiofew.datasets.synthetic import generate_clip

SEGMENT_COUNT = 32_522


def write_dataset(root: Path, clip_count: int) -> None:
    """Write clips of two segments each. Those of a class are links to one file, to save disk space."""
    classes = [leaf for leaf, environmental in read_leaf_classes().items() if environmental]
    for directory in ("dev_audio", "eval_audio", "ground_truth"):
        (root / f"FSD50K.{directory}").mkdir(parents=True)
    for index, label in enumerate(classes):
        soundfile.write(root / f"{label}.wav", generate_clip(index, 0, 1, 44100).repeat(8), 44100)
    for first, split in enumerate(["dev", "eval"]):
        rows = list(zip(range(first, clip_count, 2), itertools.cycle(classes)))
        for index, label in rows:
            os.link(root / f"{label}.wav", root / f"FSD50K.{split}_audio/{index}.wav")
        lines = ["fname,labels", *(f"{index},{label}" for index, label in rows)]
        (root / f"FSD50K.ground_truth/{split}.csv").write_text("\n".join(lines))


def measure_preparation(segment_count: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_dataset(directory / "FSD50K", segment_count // 2)
        short_run = (
            "--trainer.max_epochs=1",
            "--data.episodes_per_epoch=20",
            f"--output={directory}/run",
        )
        fit = [sys.executable, "-m", "audiofew", "fit", "--config=proto_ha", "--config=env_fsd50k"]
        variables = {"AUDIOFEW_DATA": name, "AUDIOFEW_CACHE": f"{name}/cache"}
        start, preparation_seconds, peak_bytes = time.perf_counter(), 0.0, 0
        with subprocess.Popen(
            [*fit, *short_run], env=os.environ | variables, stdout=subprocess.DEVNULL
        ) as run:
            while run.poll() is None:
                match = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())
                peak_bytes = max(peak_bytes, int(match[1]) * 1024 if match else 0)
                if not (directory / "run").exists():  # which is made once the data is ready
                    preparation_seconds = time.perf_counter() - start
                time.sleep(0.05)
        if run.returncode:
            sys.exit("the run failed")
    print(
        f"{segment_count:,} segments: prepared in {preparation_seconds:.0f} s; "
        f"{peak_bytes / 1e9:.2f} GB besides mapped files"
    )


measure_preparation(SEGMENT_COUNT // 10)
measure_preparation(SEGMENT_COUNT)
