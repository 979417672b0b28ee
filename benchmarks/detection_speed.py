"""The speed and memory of detection, beside cross-correlation. It needs `$AUDIOFEW_DATA`.

    python -m benchmarks.detection_speed [--full]

The long recordings repeat a real set, so they are far denser in events than a night's recording. They
last one hour, or ten with `--full`, and need up to 7 GB of temporary disk.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from audiofew import Recognizer
from audiofew.audio.reader import Clip, read_audio, read_native_audio
from audiofew.audio.search import find_audio
from audiofew.utils.filesystem import get_data_directory
from benchmarks.detection_tasks import Task, list_tasks
from benchmarks.templates import TemplateMatcher
from benchmarks.timing import measure_command, measure_seconds, print_comparison

HOURS = 10 if "--full" in sys.argv else 1
SHORT_FILE_COUNT, SHORT_SECONDS = 1000, 3


def write_repeated(
    path: Path, waveform: np.ndarray, rate: int, duration: float, channels: int
) -> None:
    samples = np.repeat(waveform[:, None], channels, axis=1)
    with soundfile.SoundFile(path, "w", rate, channels, "PCM_16", format="RF64") as file:
        while (missing_count := round(duration * rate) - file.frames) > 0:
            file.write(samples[:missing_count])


def concatenate_set(task: Task, rate: int) -> np.ndarray:
    return np.concatenate([read_audio(path, rate) for path in task.files]).clip(-1, 1)


def time_command(title: str, directory: Path, audio: Path, duration: float) -> float:
    with tempfile.TemporaryDirectory() as cache:
        elapsed, _, megabytes = measure_command(
            "detect", directory / "model.safetensors", audio, "--format=csv", AUDIOFEW_CACHE=cache
        )
    speed = f"{duration / elapsed:,.0f} times real time"
    print(f"{title}: {elapsed:.1f} s, {speed}, {megabytes:.0f} MB", flush=True)
    return elapsed


def time_set(name: str, directory: Path, formats: list[tuple[int, int]], duration: float) -> None:
    task = next(list_tasks(get_data_directory() / "detection" / name, 5))
    recognizer = task.enroll()
    recognizer.save(directory / "model.safetensors", overwrite=True)
    examples = [read_native_audio(Clip(Path(e.file), e.start, e.end)) for e in task.support]
    matcher = TemplateMatcher(task.label, examples)
    for rate, channel_count in formats:
        waveform = concatenate_set(task, rate)
        title = f"{task.label}, {rate / 1000:g} kHz"
        print_comparison(
            f"{title}, {len(waveform) / rate:.0f} s in memory",
            measure_seconds(lambda w=waveform, r=rate: recognizer.detect((w, r)), repeats=3),
            {
                "cross-correlation": measure_seconds(
                    lambda w=waveform, r=rate: matcher.find_matches(w, r), 3
                )
            },
        )
        write_repeated(directory / "long.wav", waveform, rate, duration, channel_count)
        title += f", {channel_count} channel(s), {duration:,.0f} s"
        time_command(title, directory, directory / "long.wav", duration)


def time_short_files(directory: Path) -> None:
    task = next(list_tasks(get_data_directory() / "detection/sparrow", 5))
    task.enroll().save(directory / "model.safetensors", overwrite=True)
    duration = SHORT_FILE_COUNT * SHORT_SECONDS
    waveform = np.resize(concatenate_set(task, 16000), duration * 16000)
    (directory / "short").mkdir()
    for index, piece in enumerate(np.split(waveform, SHORT_FILE_COUNT)):
        soundfile.write(directory / f"short/{index}.wav", piece, 16000)
    soundfile.write(directory / "long.wav", waveform, 16000)
    many = time_command(f"{SHORT_FILE_COUNT} short files", directory, directory / "short", duration)
    one = time_command("One file of their length", directory, directory / "long.wav", duration)
    print(f"The short files take {many / one:.1f} times as long.")


def time_ten_classes() -> None:
    root = get_data_directory()
    classes = {
        path.name: find_audio(path) for path in sorted((root / "digits").iterdir()) if path.is_dir()
    }
    recognizer = Recognizer.enroll({label: paths[:5] for label, paths in classes.items()})
    times = []
    for scene, paths in zip(find_audio(root / "scenes"), classes.values(), strict=False):
        waveform, digit = (
            read_audio(scene, 16000)[: SHORT_SECONDS * 16000],
            read_audio(paths[20], 16000),
        )
        waveform[16000:][: len(digit)] += digit * 4 * waveform.std() / digit.std()
        times.append(measure_seconds(lambda w=waveform: recognizer.detect((w, 16000))))
    print_comparison(
        f"{SHORT_SECONDS} s of a scene with one spoken digit, ten classes", float(np.median(times))
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        time_set("sparrow", Path(temporary), [(16000, 1), (48000, 2)], 3600 * HOURS)
        time_set("bats_aerial", Path(temporary), [(384000, 1)], 120 * HOURS)
        time_short_files(Path(temporary))
    time_ten_classes()
