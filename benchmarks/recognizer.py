"""Times the recognizer's commands as whole processes, beside the first release and BirdNET.

    python -m benchmarks.recognizer [--full]

The clips are generated, and last 5 s. The release's source comes from `git archive`. BirdNET is
timed if `birdnetlib`, which contains its model, and `ai-edge-litert` are installed.
"""

import compileall
import itertools
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import soundfile

from audiofew.audio.reader import read_audio, resample
from audiofew.datasets.synthetic import generate_clip
from audiofew.utils.concurrency import get_worker_count, map_in_threads
from benchmarks.timing import Measurement, measure_command

ROOT, RELEASE_COMMIT = Path(__file__).parents[1], "18c45a1"
CLASS_COUNT, SAMPLE_RATE, CLIP_SECONDS = 10, 16000, 5
BIRDNET_MODEL = "models/analyzer/BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite"
BIRDNET_SAMPLE_RATE, BIRDNET_WINDOW_SIZE = 48000, 144_000


def write_examples(directory: Path, sample_rate: int, clips_per_class: int) -> list[Path]:
    paths = []
    for label, take in itertools.product(range(CLASS_COUNT), range(clips_per_class)):
        path = directory / f"sound{label}" / f"{take}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        waveform = resample(generate_clip(label, take, CLIP_SECONDS), SAMPLE_RATE, sample_rate)
        soundfile.write(path, waveform, sample_rate)
        paths.append(path)
    return paths


def link_clips(directory: Path, paths: list[Path], clip_count: int) -> Path:
    directory.mkdir()
    for index, path in zip(range(clip_count), itertools.cycle(paths)):
        os.link(path, directory / f"{index}.wav")
    return directory


def extract_release(directory: Path) -> Path | None:
    """Return the root of the release's source, or None outside a git clone that has it."""
    command = ["git", "-C", ROOT, "archive", RELEASE_COMMIT, "audiofew"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        return None
    directory.mkdir()
    subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)
    compileall.compile_dir(directory, quiet=1)
    return directory


def measure_source(source: Path, directory: Path, *arguments: object) -> Measurement:
    """Run the `audiofew` of the tree `source` in `directory`."""
    cache = str(directory / "cache")
    return measure_command(
        *arguments, directory=directory, PYTHONPATH=str(source), AUDIOFEW_CACHE=cache
    )


def measure_birdnet(paths: list[Path]) -> float | None:
    """Return the clips per second that BirdNET's model embeds on every core, or None without it."""
    package = find_spec("birdnetlib")
    if not (package and package.origin and find_spec("ai_edge_litert")):
        return None
    from ai_edge_litert.interpreter import Interpreter

    model_path = str(Path(package.origin).parent / BIRDNET_MODEL)
    interpreters = [Interpreter(model_path, num_threads=1) for _ in range(get_worker_count())]

    def embed_clips(interpreter: Interpreter) -> None:
        input_index = interpreter.get_input_details()[0]["index"]
        for path in paths:
            waveform = read_audio(path, BIRDNET_SAMPLE_RATE)
            waveform = np.pad(waveform, (0, -len(waveform) % BIRDNET_WINDOW_SIZE))
            for window in waveform.reshape(-1, 1, BIRDNET_WINDOW_SIZE):
                interpreter.set_tensor(input_index, window)
                interpreter.invoke()

    for interpreter in interpreters:
        interpreter.allocate_tensors()
        interpreter.invoke()
    start = time.perf_counter()
    list(map_in_threads(embed_clips, interpreters))
    return len(paths) * len(interpreters) / (time.perf_counter() - start)


def run_benchmark(directory: Path, is_full: bool) -> None:
    sources = {"audiofew": ROOT, "release": extract_release(directory / "release_source")}
    sources = {name: source for name, source in sources.items() if source}
    for name in sources:
        (directory / name).mkdir()

    def compare(title: str, *arguments: object, repeats: int = 1) -> dict[str, Measurement]:
        results = {
            name: min(measure_source(source, directory / name, *arguments) for _ in range(repeats))
            for name, source in sources.items()
        }
        print(f"\n{title}")
        for name, (seconds, cpu_seconds, megabytes) in results.items():
            ratio = seconds / results["audiofew"].seconds
            figures = f"{seconds:7.2f} s{cpu_seconds:7.2f} CPU s{megabytes:7.0f} MB{ratio:6.1f}x"
            print(f"  {name:10}{figures}", flush=True)
        return results

    examples, recognizer = directory / "examples", "a.safetensors"
    paths = write_examples(examples, SAMPLE_RATE, 5)
    compare("enroll 50 clips", "enroll", examples, "--output", recognizer, "--overwrite", repeats=2)
    one_clip = compare("predict one clip", "predict", recognizer, paths[0], repeats=2)
    clip_sets = [(SAMPLE_RATE, 5000 if is_full else 1000, paths)]
    if is_full:
        clip_sets.append((44100, 2000, write_examples(directory / "wide", 44100, 5)))
    for sample_rate, clip_count, clip_paths in clip_sets:
        clips = link_clips(directory / f"clips{sample_rate}", clip_paths, clip_count)
        title = f"predict {clip_count:,} clips at {sample_rate:,} Hz"
        for name, result in compare(title, "predict", recognizer, clips).items():
            overall = clip_count / result.seconds
            marginal = (clip_count - 1) / (result.seconds - one_clip[name].seconds)
            print(f"  {name:10}{overall:7.0f} clips/s;{marginal:5.0f} without the start-up")
    if is_full:
        compare("evaluate 50 clips", "evaluate", examples)
        compare("explain one clip", "explain", recognizer, paths[0], "--output", "a.png")
        compare("update: remove one class", "update", recognizer, "--remove", "sound9")
        write_examples(directory / "many", SAMPLE_RATE, 50)
        compare("enroll 500 clips", "enroll", directory / "many", "--output", "many.safetensors")
    else:
        sources.pop("release", None)  # its export alone takes half a minute
    compare("export", "export", recognizer, "--output", "a.onnx")
    # This comes last, because a child process inherits this one's peak memory.
    clips_per_second = measure_birdnet(paths[: 50 if is_full else 15])
    summary = f"{clips_per_second:.1f} clips/s" if clips_per_second else "not installed"
    print(f"\nBirdNET 2.4, without the start-up: {summary}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_benchmark(Path(temporary_directory), is_full="--full" in sys.argv)
