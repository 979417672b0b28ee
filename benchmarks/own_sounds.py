"""Scores the bundled encoder on `instruments/` and `digits/`, beside MFCCs and Whisper-tiny.

    python -m benchmarks.own_sounds [--development] [--full]

Each figure is a mean over random draws of the examples; the other clips are the queries. The first
15 clips of each class and the first 7 scenes are for development, and the rest for reports. Only
--full includes Whisper-tiny, which it downloads.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import soundfile

from audiofew import Recognizer
from audiofew.audio.reader import read_audio, read_native_audio, resample
from audiofew.audio.search import find_audio
from audiofew.embedding.base import Band
from audiofew.embedding.loading import load_embedder
from audiofew.recognition.classifier import OpenSetClassifier
from audiofew.recognition.inputs import embed_inputs, list_inputs
from audiofew.utils.filesystem import get_data_directory

type EmbedFiles = Callable[[list[Path]], np.ndarray]
type Classify = Callable[[np.ndarray], np.ndarray]

IS_DEVELOPMENT, IS_FULL = "--development" in sys.argv, "--full" in sys.argv
COLLECTIONS = "instruments", "digits"
SAMPLE_RATE, SHOT_COUNT, DRAW_COUNT = 16000, 5, 100
DEVELOPMENT_CLIP_COUNT, DEVELOPMENT_SCENE_COUNT = 15, 7


def list_clips(collection: str, is_development: bool = IS_DEVELOPMENT) -> dict[str, list[Path]]:
    part = slice(DEVELOPMENT_CLIP_COUNT) if is_development else slice(DEVELOPMENT_CLIP_COUNT, None)
    directories = sorted(filter(Path.is_dir, (get_data_directory() / collection).iterdir()))
    return {directory.name: find_audio(directory)[part] for directory in directories}


def list_scenes() -> list[Path]:
    paths = find_audio(get_data_directory() / "scenes")
    return paths[:DEVELOPMENT_SCENE_COUNT] if IS_DEVELOPMENT else paths[DEVELOPMENT_SCENE_COUNT:]


def embed_bundled(paths: list[Path], max_frequency: float = 8000) -> np.ndarray:
    embedder = load_embedder().with_band(Band(0, max_frequency))
    return embed_inputs(embedder, list_inputs(paths), channel=None)[0]


def embed_mfcc(paths: list[Path]) -> np.ndarray:
    import librosa

    compute_mfcc = partial(librosa.feature.mfcc, sr=SAMPLE_RATE, n_fft=512, hop_length=160)
    features = [compute_mfcc(y=read_audio(path, SAMPLE_RATE)) for path in paths]
    return np.stack([np.concatenate([mfcc.mean(axis=1), mfcc.std(axis=1)]) for mfcc in features])


def embed_whisper(paths: list[Path]) -> np.ndarray:
    """Run the encoder as `transformers` does, and average the frames that the clip covers."""
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    extractor = WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny")
    model = WhisperModel.from_pretrained("openai/whisper-tiny")
    embeddings = []
    for path in paths:
        waveform = read_audio(path, SAMPLE_RATE)
        waveform /= abs(waveform).max()
        features = extractor(waveform, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        with torch.no_grad():
            frames = model.encoder(features.input_features).last_hidden_state[0]
        embeddings.append(frames[: 1 + len(waveform) // 320].mean(dim=0).numpy())
    return np.stack(embeddings)


@cache
def embed_collection(
    embed: EmbedFiles, collection: str, is_development: bool = IS_DEVELOPMENT
) -> np.ndarray:
    """Return (classes, clips, dimension) embeddings."""
    classes = list_clips(collection, is_development)
    embeddings = embed([path for paths in classes.values() for path in paths])
    return embeddings.reshape(len(classes), -1, embeddings.shape[1])


def flatten_clips(embeddings: np.ndarray) -> np.ndarray:
    return embeddings.reshape(-1, embeddings.shape[-1])


def get_labels(embeddings: np.ndarray) -> np.ndarray:
    return np.arange(len(embeddings)).repeat(embeddings.shape[1])


def fit_open_set(support: np.ndarray, background: np.ndarray | None = None) -> Classify:
    embeddings, labels = flatten_clips(support), get_labels(support)
    if background is not None:
        embeddings = np.concatenate([embeddings, flatten_clips(background)])
        labels = np.pad(labels, (0, len(embeddings) - len(labels)), constant_values=len(support))
    classifier = OpenSetClassifier.fit(embeddings, labels, len(support))
    return lambda queries: classifier.compute_probabilities(flatten_clips(queries))


def fit_logistic(support: np.ndarray) -> Classify:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    model.fit(flatten_clips(support), get_labels(support))
    return lambda queries: model.predict_proba(flatten_clips(queries))


def draw_episodes(embeddings: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield an order of the classes, and the embeddings in that order with shuffled clips."""
    rng = np.random.default_rng(0)
    for order in [rng.permutation(len(embeddings)) for _ in range(DRAW_COUNT)]:
        yield order, np.stack([rng.permutation(clips) for clips in embeddings[order]])


def classify_episodes(
    embeddings: np.ndarray, fit: Callable[[np.ndarray], Classify], shot_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities and the true labels of every query of every draw."""
    probabilities = [
        fit(episode[:, :shot_count])(episode[:, shot_count:])
        for _, episode in draw_episodes(embeddings)
    ]
    return np.concatenate(probabilities), np.tile(
        get_labels(embeddings[:, shot_count:]), DRAW_COUNT
    )


def compute_calibration_error(confidences: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the expected calibration error over ten bins."""
    gaps = np.bincount((confidences * 9.999).astype(int), confidences - is_correct)
    return float(abs(gaps).sum() / len(confidences))


def print_accuracy() -> None:
    print("\nTen classes, five examples each: accuracy of label, and of nearest")
    methods = {"audiofew": (embed_bundled, fit_open_set), "MFCCs": (embed_mfcc, fit_logistic)}
    if IS_FULL:
        methods["Whisper-tiny"] = embed_whisper, fit_logistic
    for name, (embed, fit) in methods.items():
        for collection in COLLECTIONS:
            embeddings = embed_collection(embed, collection)
            probabilities, labels = classify_episodes(embeddings, fit, SHOT_COUNT)
            accuracy = np.mean(probabilities.argmax(axis=1) == labels)
            nearest_accuracy = np.mean(probabilities[:, : len(embeddings)].argmax(axis=1) == labels)
            print(f"  {name:14}{collection:13}{accuracy:7.1%}{nearest_accuracy:7.1%}", flush=True)


def print_calibration() -> None:
    print("\nTen classes: calibration error; mean and accuracy of the probabilities above 0.9")
    for collection in COLLECTIONS:
        for shot_count in (1, SHOT_COUNT):
            embeddings = embed_collection(embed_bundled, collection)
            probabilities, labels = classify_episodes(embeddings, fit_open_set, shot_count)
            confidences = probabilities[:, :-1].max(axis=1)
            is_correct = probabilities[:, :-1].argmax(axis=1) == labels
            is_confident = confidences > 0.9
            print(
                f"  {collection:13}{shot_count} example(s)"
                f"{compute_calibration_error(confidences, is_correct):8.3f}"
                f"{confidences[is_confident].mean():7.2f}{is_correct[is_confident].mean():7.1%}"
            )


def print_unknown_rates() -> None:
    instruments = embed_collection(embed_bundled, "instruments")
    spare_instruments = embed_collection(embed_bundled, "instruments", not IS_DEVELOPMENT)
    embed_narrow = partial(embed_bundled, max_frequency=4000)  # as for the digits' 8 kHz
    narrow_episodes = draw_episodes(embed_collection(embed_narrow, "instruments"))
    digits, scenes = embed_collection(embed_narrow, "digits"), embed_bundled(list_scenes())
    results = defaultdict(list)
    for (order, episode), (_, narrow) in zip(
        draw_episodes(instruments), narrow_episodes, strict=True
    ):
        support, enrolled, others = episode[:5, :SHOT_COUNT], *np.split(episode[:, SHOT_COUNT:], 2)
        results["digits"].append(fit_open_set(narrow[:5, :SHOT_COUNT])(digits))
        results["scenes"].append(fit_open_set(support)(scenes))
        backgrounds = {"": None, ", 5 of each other as background": episode[5:, :SHOT_COUNT]}
        if not IS_DEVELOPMENT:
            backgrounds[", 15 of each other as background"] = spare_instruments[order[5:]]
        for title, background in backgrounds.items():
            classify = fit_open_set(support, background)
            results[f"enrolled instruments{title}"].append(classify(enrolled))
            results[f"other instruments{title}"].append(classify(others))
    print("\nFive instruments enrolled: the share labelled unknown")
    for title, probabilities in results.items():
        print(f"  {title:58}{np.mean(np.concatenate(probabilities).argmax(axis=1) == 5):6.1%}")


def convert_clip(waveform: np.ndarray, rate: int) -> Iterator[tuple[str, str, np.ndarray, int]]:
    """Yield the title, extension, samples and sample rate of each altered copy."""
    padding = np.random.default_rng(0).normal(0, 3e-5, 3 * rate)
    stereo = resample(waveform, rate, 44100)[:, None].repeat(2, axis=1)
    yield "44.1 kHz stereo FLAC", "flac", stereo, 44100
    yield "22.05 kHz MP3", "mp3", resample(waveform, rate, 22050), 22050
    yield "8 kHz WAV", "wav", resample(waveform, rate, 8000), 8000
    yield "20 dB quieter", "wav", waveform / 10, rate
    yield "a DC offset of 0.02", "wav", waveform + 0.02, rate
    yield "3 s of near silence on each side", "wav", np.r_[padding, waveform, padding], rate


def print_invariance(directory: Path) -> None:
    is_unchanged = defaultdict(list)
    for classes in map(list_clips, COLLECTIONS):
        recognizer = Recognizer.enroll({name: paths[::3] for name, paths in classes.items()})
        queries = [path for paths in classes.values() for path in paths[1::3] + paths[2::3]]
        for path, original in zip(queries, recognizer.predict(queries), strict=True):
            for title, extension, samples, rate in convert_clip(*read_native_audio(path)):
                copy_path = directory / f"copy.{extension}"
                soundfile.write(copy_path, samples.clip(-1, 1), rate)
                is_unchanged[title].append(recognizer.predict(copy_path)[0].label == original.label)
    print("\nCopies that keep their label")
    for title, outcomes in is_unchanged.items():
        print(f"  {title:58}{np.mean(outcomes):6.1%}")


if __name__ == "__main__":
    if all((get_data_directory() / name).is_dir() for name in (*COLLECTIONS, "scenes")):
        print_accuracy()
        print_calibration()
        print_unknown_rates()
        with tempfile.TemporaryDirectory() as temporary_directory:
            print_invariance(Path(temporary_directory))
    else:
        print("\nown_sounds needs instruments/, digits/ and scenes/ under $AUDIOFEW_DATA: skipped")
