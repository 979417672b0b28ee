"""Times functions and commands, and prints comparisons."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

# A process inherits its parent's peak memory, so a small parent starts the measured one.
LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(bool(status))
"""


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure_seconds(
    function: Callable[[], object], repeats: int = 5, warmup_count: int = 1
) -> float:
    """Return the median time of `function`."""
    times = []
    for _ in range(warmup_count + repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warmup_count:])


def measure_command(
    *arguments: object, directory: Path | None = None, **variables: str
) -> Measurement:
    """Run `audiofew` in `directory`, with more environment `variables`. The memory needs Linux."""
    command = [sys.executable, "-m", "audiofew", *map(str, arguments)]
    result = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *command],
        cwd=directory,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stderr}")
    return Measurement(*map(float, result.stdout.split()))


def print_comparison(title: str, ours: float, others: Mapping[str, float] | None = None) -> None:
    print(f"\n{title}\n  {'audiofew':58}{ours:9.4f} s")
    for name, other in (others or {}).items():
        print(f"  {name:58}{other:9.4f} s   {other / ours:5.1f}x as long", flush=True)
