"""The speed of indexing, and the speed, memory and recall of a large index. It needs the real audio.

    python -m benchmarks.indexing [--hours 1000]

The large index is synthetic. It repeats the real recordings under other names, and adds two random
real windows at random weights to each window's vector, as if other sounds overlapped it. The full
size needs 5.2 GB in the temporary directory.
"""

import argparse
import multiprocessing
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

from audiofew import SoundIndex
from audiofew.audio.reader import read_audio
from audiofew.audio.search import find_audio
from audiofew.index.nearest import find_nearest
from audiofew.index.windows import Rows
from audiofew.index.writer import IndexWriter
from audiofew.utils.concurrency import get_worker_count
from audiofew.utils.filesystem import get_data_directory
from audiofew.utils.process import retain_freed_memory
from benchmarks.search import list_classes

FILE_COUNT, FILE_SECONDS = 4, 600
MAX_MIX_WEIGHT = 0.8
NEIGHBOR_COUNT, QUERY_COUNT = 100, 10
UNRELATED_CLIP_STEP = 10  # of ESC-50


def measure_seconds(work: Callable[[], object]) -> tuple[float, float]:
    """Return the wall-clock and the CPU seconds of `work`."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall_start, time.process_time() - cpu_start


def measure_indexing(title: str, paths: Sequence[Path], directory: Path) -> None:
    wall, cpu = measure_seconds(lambda: SoundIndex.build(paths, directory))
    seconds = SoundIndex(directory).seconds
    print(f"  {title:44}{seconds / wall:7,.0f} times real time, {seconds / cpu:6,.0f} per core")


def benchmark_indexing(directory: Path) -> None:
    print(f"\nIndexing with {get_worker_count()} thread(s)")
    root = get_data_directory() / "detection"
    sources = [
        path for name in ("negatives", "sparrow", "trogon") for path in find_audio(root / name)
    ]
    for rate in (16000, 48000):
        waveform = np.concatenate([read_audio(path, rate) for path in sources])
        paths = [directory / f"{rate}-{number}.wav" for number in range(FILE_COUNT)]
        for number, path in enumerate(paths):
            soundfile.write(path, np.resize(waveform[number * rate :], FILE_SECONDS * rate), rate)
        measure_indexing(f"field recordings, {rate // 1000} kHz WAV", paths, directory / str(rate))
    measure_indexing("detection/: MP3 and FLAC, 1 to 500 kHz", [root], directory / "real")


def create_large_index(directory: Path, hours: float) -> np.ndarray:
    """Fill `directory`/large. Return real vectors of which it holds no trace."""
    real = SoundIndex(directory / "real").get_snapshot()
    clips = find_audio(get_data_directory() / "ESC-50/audio")[::UNRELATED_CLIP_STEP]
    unrelated = SoundIndex.build(clips, directory / "clips").get_snapshot().rows.dequantize()
    vectors, half = real.rows.dequantize(), len(unrelated) // 2
    pool, generator = np.concatenate([vectors, unrelated[:half]]), np.random.default_rng(0)
    SoundIndex.build(real.files[0].path, directory / "large")
    writer = IndexWriter(directory / "large", commit_row_count=100_000)
    # Each real set is reached through one link per repetition.
    root = (get_data_directory() / "detection").absolute()
    for repetition in range(round(3600 * hours / sum(file.seconds for file in real.files))):
        link = directory / f"repetition-{repetition}"
        link.symlink_to(root)
        mixed = vectors.copy()
        for weights in MAX_MIX_WEIGHT * generator.random((2, len(mixed), 1), np.float32):
            mixed += weights * pool[generator.integers(len(pool), size=len(mixed))]
        rows = Rows.quantize(mixed, real.rows.windows["position"], real.rows.windows["view"])
        for file in real.files:
            path = str(link) + file.path.removeprefix(str(root))
            writer.add_file(file._replace(path=path), rows.select(file.row_slice))
    writer.commit()
    writer.optimize()
    return unrelated[half + 10 :]


def measure_searches(directory: Path, unrelated: np.ndarray) -> None:
    threadpool_limits(1)
    index = SoundIndex(directory / "large")
    # A search skips its own example, which here would be in every repetition, so it gets a copy.
    marks = [queries[0] for _, _, queries in list_classes(is_development=False)]
    marks = [
        mark._replace(
            file=shutil.copyfile(mark.file, directory / f"query-{number}{Path(mark.file).suffix}")
        )
        for number, mark in enumerate(marks)
    ]
    index.search(marks[0].file, marks[0].start, marks[0].end)
    snapshot = index.get_snapshot()
    print(f"\nAn index of {index.seconds / 3600:,.0f} hours, {snapshot.state.row_count:,} windows")
    for title, options in {
        "10 events (the default)": {},
        "100 events": {"top_k": 100},
        "100 windows": {"top_k": 100, "localize": False},
    }.items():
        times = [
            measure_seconds(lambda q=q, o=options: index.search(q.file, q.start, q.end, **o))
            for q in marks
        ]
        wall, cpu = map(statistics.median, zip(*times, strict=True))
        print(f"  {title:26}median {wall:.3f} s, slowest {max(times)[0]:.3f} s, CPU {cpu:.3f} s")
    if (
        status := Path("/proc/self/status")
    ).exists():  # freed memory is retained, so this is a peak
        kilobytes = int(re.findall(r"RssAnon:\s*(\d+)", status.read_text())[0])
        print(f"  memory besides mapped files: {kilobytes / 1e6:.2f} GB")

    real, is_allowed = SoundIndex(directory / "real").get_snapshot(), snapshot.row_views == 0
    related = real.rows.select(real.row_views == 0).dequantize()
    for title, vectors in {"the archive's sounds": related, "unrelated sounds": unrelated}.items():
        recalls, exact_seconds = [], []
        for query in vectors[:: len(vectors) // QUERY_COUNT][:QUERY_COUNT]:
            found, _ = find_nearest(snapshot, query, is_allowed, NEIGHBOR_COUNT)
            start_time = time.process_time()
            expected, _ = find_nearest(snapshot, query, is_allowed, NEIGHBOR_COUNT, exact=True)
            exact_seconds.append(time.process_time() - start_time)
            recalls.append(np.isin(expected, found).mean())
        print(
            f"  recall of an exact scan's best {NEIGHBOR_COUNT}, for {title}: mean "
            f"{np.mean(recalls):.3f}, worst {min(recalls):.2f} (that scan: "
            f"{statistics.median(exact_seconds):.2f} CPU s)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=100)
    hours = parser.parse_args().hours
    retain_freed_memory()
    threadpool_limits(1)  # as the command line does
    with tempfile.TemporaryDirectory() as name:
        benchmark_indexing(Path(name))
        unrelated = create_large_index(Path(name), hours)
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, context, retain_freed_memory) as executor:
            executor.submit(measure_searches, Path(name), unrelated).result()


if __name__ == "__main__":
    main()
