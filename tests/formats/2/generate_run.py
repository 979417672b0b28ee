"""Writes the run files of format 2. Never run it again once format 2 has been released.

PYTHONPATH=tests python tests/formats/2/generate_run.py
"""

import shutil
import tempfile
from pathlib import Path

from helpers import TINY, run_fit

with tempfile.TemporaryDirectory() as directory:
    run_fit(*TINY, "--trainer.max_epochs=3", output=directory)
    for name in "checkpoints/best.ckpt", "results.json", "model.safetensors":
        shutil.copy(Path(directory, name), Path(__file__).parent)
