"""Times the audio reader beside version 0.1.0's, and measures its memory on long files.

Times are CPU seconds. `--full` streams ten hours instead of one.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

from audiofew.audio.containers.inspection import inspect_file
from audiofew.audio.decoders.libsndfile import SequentialSoundFile
from audiofew.audio.reader import Clip, read_clip
from audiofew.audio.stream import AudioStream

SUFFIXES = "wav", "flac", "mp3"
LAYOUTS = {"16 kHz mono": (16000, 1), "48 kHz stereo": (48000, 2)}
STREAM_SECONDS = {"16 kHz mono": 600, "48 kHz stereo": 120}
CLIP_SECONDS = 3
REPEAT_COUNT = 5


def generate_samples(seconds: float, sample_rate: int, channel_count: int) -> np.ndarray:
    time_axis = np.arange(round(seconds * sample_rate)) / sample_rate
    tone = 0.2 * np.sin(2 * np.pi * 2000 * time_axis + 300 * np.sin(3 * time_axis))
    return tone[:, None] + np.random.default_rng(0).normal(0, 0.02, (len(tone), channel_count))


def compute_baseline_weights(samples: np.ndarray) -> np.ndarray:
    products = samples.T @ samples
    levels = np.sqrt(products.diagonal())
    is_opposed = products[levels.argmax()] < -0.5 * levels * levels.max()
    return (np.where(is_opposed, -1, 1) / samples.shape[1]).astype(np.float32)


def stream_baseline(path: Path) -> Iterator[np.ndarray]:
    """Stream as version 0.1.0 did: libsndfile alone, a range check and a mix."""
    soundfile.SoundFile(path).close()
    with SequentialSoundFile(path) as file:
        weights = None
        while len(samples := file.read(out=np.full((2**17, file.channels), np.nan, np.float32))):
            assert max(samples.max(), -samples.min()) < 1e12
            weights = compute_baseline_weights(samples[:16000]) if weights is None else weights
            yield samples[:, 0] if file.channels == 1 else samples @ weights


def read_baseline(path: Path) -> np.ndarray:
    """Read a clip as version 0.1.0 did."""
    with soundfile.SoundFile(path) as file:
        assert path.is_file()
        assert path.stat().st_size
        assert file.extra_info
        samples = file.read(dtype="float32", always_2d=True)
    assert max(samples.max(), -samples.min()) < 1e12
    return samples[:, 0] if samples.shape[1] == 1 else samples @ compute_baseline_weights(samples)


def read_uncached(path: Path) -> np.ndarray:
    inspect_file.cache_clear()  # as for a file that is opened for the first time
    return read_clip(path).waveform


def count_baseline_frames(path: Path) -> int:
    return sum(map(len, stream_baseline(path)))


def count_stream_frames(path: Path) -> int:
    inspect_file.cache_clear()
    return sum(map(len, AudioStream(path).read_blocks(keep_offset=True)))  # as `detect` does


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def compare(title: str, path: Path, *functions: Callable[[Path], object]) -> None:
    """Print the best times of our function and the baseline, which run alternately."""
    times = [
        [measure_cpu_seconds(partial(function, path)) for function in functions]
        for _ in range(REPEAT_COUNT)
    ]
    ours, baseline = np.min(times, axis=0)
    print(f"  {title:34}{1e3 * ours:9.2f} ms{1e3 * baseline:9.2f} ms{baseline / ours:8.2f}x")


def write_long_file(path: Path, hours: float) -> None:
    minute = generate_samples(60, 16000, 1)
    minute_count = round(60 * hours)
    if path.suffix == ".mp3":  # concatenating is much faster than encoding
        soundfile.write(path, minute, 16000)
        content = path.read_bytes()
        with path.open("ab") as file:
            file.writelines([content] * (minute_count - 1))
        return
    with soundfile.SoundFile(path, "w", 16000, 1, "PCM_16") as file:
        for _ in range(minute_count):
            file.write(minute)


def measure_long_file(path: Path) -> str:
    """Stream `path`, then read two late ranges. Runs in a fresh process, for its peak memory."""
    stream, early_megabytes = AudioStream(path), 0.0
    for _ in stream.read_blocks():
        if stream.seconds < 60:
            early_megabytes = get_peak_megabytes()
    final_megabytes = get_peak_megabytes()
    first, second = (
        measure_cpu_seconds(partial(read_clip, Clip(path, start, start + 1)))
        for start in (0.95 * stream.seconds, 0.9 * stream.seconds)
    )
    return (
        f"{stream.seconds / 3600:.2f} h: {early_megabytes:.0f} MB after a minute, "
        f"{final_megabytes:.0f} MB at the end; a late second in {1e3 * first:.1f} ms, "
        f"another in {1e3 * second:.1f} ms"
    )


def get_peak_megabytes() -> float:
    """Return this process's peak resident memory, on Linux. `getrusage` inherits the parent's."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    hours = 10 if parser.parse_args().full else 1
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        os.environ["AUDIOFEW_CACHE"] = directory
        print(f"\n{'Decoding':36}{'audiofew':>12}{'0.1.0':>12}{'speed':>9}")
        for suffix in SUFFIXES:
            path = Path(directory, f"a.{suffix}")
            for name, layout in LAYOUTS.items():
                soundfile.write(path, generate_samples(STREAM_SECONDS[name], *layout), layout[0])
                title = f"{suffix}, {name}, {STREAM_SECONDS[name]} s stream"
                compare(title, path, count_stream_frames, count_baseline_frames)
                soundfile.write(path, generate_samples(CLIP_SECONDS, *layout), layout[0])
                compare(
                    f"{suffix}, {name}, {CLIP_SECONDS} s clip", path, read_uncached, read_baseline
                )
        print("\nLong files, 16 kHz mono")
        for suffix in SUFFIXES:
            path = Path(directory, f"a.{suffix}")
            write_long_file(path, hours)
            with ProcessPoolExecutor(1, get_context("spawn")) as executor:
                print(
                    f"  {suffix:5}{executor.submit(measure_long_file, path).result()}", flush=True
                )
            path.unlink()


if __name__ == "__main__":
    main()
