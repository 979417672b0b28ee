"""Runs the named benchmarks, or the default ones, each in a fresh process."""

import subprocess
import sys

DEFAULT_BENCHMARKS = (
    "ceiling",
    "few_shot_step",
    "mcta_step",
    "scoring",
    "features",
    "decomposition",
    "commands",
    "recognizer",
    "own_sounds",
    "decoding",
    "detection",
    "detection_speed",
    "heads",
    "search",
    "indexing",
    "encoders",
    "review",
    "precision",
    "web",
)

for name in sys.argv[1:] or DEFAULT_BENCHMARKS:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
