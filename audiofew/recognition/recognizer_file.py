"""The contents of the recognizer file, in the current format and in format 1.

It is a model file with additional header keys and arrays. Format 2 holds embeddings and fitted
weights. Format 1 also held each example's name and spectrogram.
"""

import hashlib
import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np

from audiofew.embedding.base import Band, Embedder
from audiofew.embedding.combined import CombinedEmbedder
from audiofew.embedding.loading import restore_embedder
from audiofew.recognition.combining import EncoderChoice
from audiofew.recognition.descriptions import Description
from audiofew.recognition.enrollment import (
    DEFAULT_CLIP_SECONDS,
    BandVariant,
    Enrollment,
    EnrollmentOptions,
)
from audiofew.recognition.example_embedder import create_example_embedder, get_mel_config
from audiofew.recognition.example_file import hash_examples, serialize_examples
from audiofew.recognition.examples import BOUNDS_MARGIN, Example, encode_labels
from audiofew.recognition.inputs import MAX_SAMPLE_RATE, check_sample_rate
from audiofew.recognition.one_class import check_false_alarm_rate
from audiofew.recognition.reading import DIGEST_LENGTH
from audiofew.recognition.state import RecognizerState
from audiofew.recognition.storage import write_recognizer_files
from audiofew.utils.tensor_file import (
    Arrays,
    Header,
    add_prefix,
    check_format,
    select_prefix,
    serialize_tensor_file,
)

FORMAT = 2
DETECTION_PREFIX = "detection/"

logger = logging.getLogger(__name__)


def write_recognizer(path: Path, state: RecognizerState) -> None:
    """Write the recognizer and, unless they are missing, its examples. The caller locks `path`."""
    examples = state.find_examples()
    if examples is None:
        logger.warning(f"{path} cannot be updated, as the examples of {state.path} were not found.")
    examples_data = serialize_examples(examples) if examples else None
    write_recognizer_files(path, _serialize_recognizer(state), examples_data)


def _serialize_recognizer(state: RecognizerState) -> bytes:
    enrollment, variants = state.enrollment, state.get_variants()
    options = enrollment.options
    header, arrays = state.embedder.to_state()
    detection_header, detection_arrays = state.detection_state or (None, {})
    header["recognizer"] = {
        "format": FORMAT,
        "classes": enrollment.class_names,
        "band": enrollment.band,
        "given_band": options.band,
        "false_alarm_rate": options.false_alarm_rate,
        "descriptions": [{"label": item.label, "text": item.text} for item in options.descriptions],
        "encoders": asdict(enrollment.choice),
        "typical_seconds": enrollment.typical_seconds,
        "examples_key": state.examples_key,
        "variants": [
            {"band": variant.band, "is_class_retained": variant.is_class_retained.tolist()}
            for variant in variants
        ],
        "detection": detection_header,
    }
    recognizer_arrays = {"embeddings": enrollment.embeddings, "labels": enrollment.labels}
    recognizer_arrays["recordings"] = enrollment.recordings
    recognizer_arrays |= {
        f"descriptions/{i}": item.embedding for i, item in enumerate(options.descriptions)
    }
    recognizer_arrays |= {f"variants/{i}": variant.embeddings for i, variant in enumerate(variants)}
    arrays |= add_prefix("recognizer/", recognizer_arrays) | add_prefix(
        DETECTION_PREFIX, detection_arrays
    )
    return serialize_tensor_file(header, arrays)


def parse_recognizer(file_header: Header, file_arrays: Arrays, path: Path) -> RecognizerState:
    """Interpret a file of either format. Corrupt contents raise an exception."""
    header, arrays = file_header["recognizer"], select_prefix("recognizer/", file_arrays)
    check_format(header["format"], FORMAT)
    embedder = restore_embedder(file_header, file_arrays, str(path))
    example_embedder = create_example_embedder(embedder)
    if header["format"] == 1:
        examples = _parse_format_1_examples(header, arrays, embedder)
        enrollment = _parse_enrollment(header, arrays, embedder, *encode_labels(examples))
        example_embedder.add_to_cache(examples, enrollment.band, enrollment.embeddings)
        key = hash_examples(examples)
        return RecognizerState(example_embedder, enrollment, key, examples, has_exact_variants=True)

    class_names = [str(class_name) for class_name in header["classes"]]
    enrollment = _parse_enrollment(header, arrays, embedder, class_names, arrays["labels"])
    variants = []
    for index, record in enumerate(header["variants"]):
        band, embeddings = _parse_band(record["band"]), arrays[f"variants/{index}"]
        _check_embeddings(embeddings, len(enrollment.labels), embedder.with_band(band))
        is_retained = np.array(record["is_class_retained"], bool).reshape(len(class_names))
        variants.append(BandVariant(band, embeddings, is_retained))
    key = str(header["examples_key"])
    state = RecognizerState(example_embedder, enrollment, key, None, variants, path=path.absolute())
    if header["detection"] is not None:
        state.detection_state = header["detection"], select_prefix(DETECTION_PREFIX, file_arrays)
    return state


def _parse_enrollment(
    header: Header, arrays: Arrays, embedder: Embedder, class_names: list[str], labels: np.ndarray
) -> Enrollment:
    band, embeddings = _parse_band(header["band"]), arrays["embeddings"]
    _check_embeddings(embeddings, len(labels), embedder.with_band(band))
    counts = np.bincount(labels, minlength=len(class_names) + 1)
    descriptions = _parse_descriptions(header, arrays, embedder)
    is_complete = len(counts) == len(class_names) + 1 and counts[:-1].all()
    if not (class_names or descriptions) or not is_complete:
        raise ValueError("its labels do not match its classes")
    requested_band = Band(*map(float, header["given_band"])) if header["given_band"] else None
    options = EnrollmentOptions(requested_band, header.get("false_alarm_rate"), descriptions)
    check_false_alarm_rate(options.false_alarm_rate, len(class_names), counts[0])
    encoders = header.get("encoders") or {"weights": {"encoder": 1}, "is_automatic": False}
    weights = {str(name): float(weight) for name, weight in encoders["weights"].items()}
    choice = EncoderChoice(weights, bool(encoders["is_automatic"]))
    recordings = arrays.get("recordings", np.arange(len(labels))).reshape(len(labels))
    seconds = float(header.get("typical_seconds", DEFAULT_CLIP_SECONDS))
    return Enrollment(class_names, labels, embeddings, band, options, choice, recordings, seconds)


def _parse_descriptions(header: Header, arrays: Arrays, embedder: Embedder) -> list[Description]:
    descriptions = []
    for index, record in enumerate(header.get("descriptions", ())):
        if not isinstance(embedder, CombinedEmbedder):
            raise ValueError("it has descriptions, but no encoder for them")
        embedding = arrays[f"descriptions/{index}"]
        _check_embeddings(embedding[None], 1, embedder.get_text_member().embedder)
        descriptions.append(Description(str(record["label"]), str(record["text"]), embedding))
    return descriptions


def _parse_band(bounds: list[float]) -> Band:
    band = Band(float(bounds[0]), float(bounds[1]))
    if not 0 <= band.low < band.high <= MAX_SAMPLE_RATE:
        raise ValueError(f"its band is {band.low} to {band.high} Hz")
    return band


def _check_embeddings(embeddings: np.ndarray, example_count: int, embedder: Embedder) -> None:
    if embeddings.shape != (example_count, embedder.dimension) or embeddings.dtype != np.float32:
        raise ValueError(f"its embeddings are {embeddings.dtype} of shape {embeddings.shape}")


def _parse_format_1_examples(header: Header, arrays: Arrays, embedder: Embedder) -> list[Example]:
    mel, examples = get_mel_config(embedder), []
    for index, record in enumerate(header["examples"]):
        power_root, sample_rate = arrays[str(index)], round(2 * record["top"])
        check_sample_rate(sample_rate, f"example {index}")
        shape = mel.get_subband_index(sample_rate / 2) + 1, mel.band_count
        if power_root.ndim != 3 or power_root.shape[:2] != shape or power_root.dtype != np.float16:
            raise ValueError(f"example {index} is not a spectrogram")
        example = Example(
            str(record["name"]),
            record["label"] and str(record["label"]),
            digest=hashlib.sha256(power_root.tobytes()).hexdigest()[:DIGEST_LENGTH],
            sample_rate=sample_rate,
            seconds=float(record["seconds"]),
            audio=None,
            low=record["low"] and record["low"] * BOUNDS_MARGIN,  # it was stored widened
            high=record["high"] and record["high"] / BOUNDS_MARGIN,
            power_root=power_root,
        )
        examples.append(example)
    return examples
