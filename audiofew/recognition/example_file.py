"""The contents of the examples file: all of a recognizer that can be turned back into sound."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from audiofew.recognition.examples import Example, ExampleAudio
from audiofew.recognition.segments import Segment, group_overlapping
from audiofew.utils.hashing import hash_json
from audiofew.utils.tensor_file import check_format, open_tensor_file, serialize_tensor_file

FORMAT = 2
EXAMPLE_FIELDS = "name", "label", "digest", "sample_rate", "seconds", "low", "high"
AUDIO_FIELDS = "start", "stop", "context_start", "context_stop", "is_mark"
SEGMENT_FIELDS = "recording", "sample_rate", "start", "stop", "exponent"


def hash_examples(examples: Sequence[Example]) -> str:
    """Return the key by which a recognizer refers to its examples file. Names do not affect it."""
    return hash_json([(e.label, e.digest, e.audio and e.audio[1:]) for e in examples])


def serialize_examples(examples: Sequence[Example]) -> bytes:
    """Return the file's bytes, which depend only on the examples, not on how they were read."""
    segments = _merge_segments([example.audio for example in examples if example.audio])
    indices = {segment: index for index, segment in enumerate(dict.fromkeys(segments.values()))}
    arrays = {f"segments/{i}": np.frombuffer(s.data, np.uint8) for s, i in indices.items()}
    records = []
    for index, example in enumerate(examples):
        record = {field: getattr(example, field) for field in EXAMPLE_FIELDS}
        if example.source_key:
            record["source_key"] = example.source_key
        if audio := example.audio:
            record["audio"] = {field: getattr(audio, field) for field in AUDIO_FIELDS}
            record["audio"] |= {"segment": indices[segments[audio]], "uncertain": audio.uncertain}
        else:
            assert example.power_root is not None
            arrays[f"spectrograms/{index}"] = example.power_root
        records.append(record)
    header = {
        "format": FORMAT,
        "key": hash_examples(examples),
        "examples": records,
        "segments": [
            {field: getattr(segment, field) for field in SEGMENT_FIELDS}
            | {"sha256": hashlib.sha256(segment.data).hexdigest()}
            for segment in indices
        ],
    }
    return serialize_tensor_file({"example_file": header}, arrays)


def read_example_file(path: Path) -> list[Example]:
    with open_tensor_file(path) as (file_header, arrays):
        header = file_header["example_file"]
        check_format(header["format"], FORMAT)
        segments = []
        for index, record in enumerate(header["segments"]):
            data = arrays.pop(f"segments/{index}").tobytes()
            if hashlib.sha256(data).hexdigest() != record.pop("sha256"):
                raise ValueError(f"segment {index} has the wrong checksum")
            segments.append(Segment(**record, data=data))
        examples = []
        for index, record in enumerate(header["examples"]):
            if fields := record.pop("audio", None):
                fields["segment"] = segments[fields["segment"]]
                fields["uncertain"] = tuple(map(tuple, fields["uncertain"]))
                examples.append(Example(**record, audio=ExampleAudio(**fields)))
            else:
                power_root = arrays[f"spectrograms/{index}"]
                examples.append(Example(**record, audio=None, power_root=power_root))
        if hash_examples(examples) != header["key"]:
            raise ValueError("its examples have the wrong checksum")
        return examples


def _merge_segments(audios: Sequence[ExampleAudio]) -> dict[ExampleAudio, Segment]:
    """Assign segments that hold overlapping audio once, and nothing of removed examples."""
    by_recording = defaultdict(list)
    for audio in audios:
        by_recording[audio.segment.recording].append(audio)
    segments: dict[ExampleAudio, Segment] = {}
    for members in by_recording.values():
        for group in group_overlapping(members, _get_context_interval):
            segments.update(_merge_group(group))
    return segments


def _get_context_interval(audio: ExampleAudio) -> tuple[float, float]:
    sample_rate = audio.segment.sample_rate
    return audio.context_start / sample_rate, audio.context_stop / sample_rate


def _merge_group(group: Sequence[ExampleAudio]) -> Iterator[tuple[ExampleAudio, Segment]]:
    """Yield one segment for `group`, which is sorted by start, or more if its samples disagree.

    They can, because whether a channel is inverted before mixing is decided for each read.
    """
    segment, start = group[0].segment, group[0].context_start
    stop = max(audio.context_stop for audio in group)
    is_shared = all(audio.segment is segment for audio in group)
    if is_shared and (segment.start, segment.stop) == (start, stop):
        yield from ((audio, segment) for audio in group)
        return
    waveform, filled_count = np.empty(stop - start, np.float32), 0
    merged, rejected = [], []
    for audio in group:
        samples = audio.segment.decode(audio.context_start, audio.context_stop)
        offset = audio.context_start - start
        overlap = waveform[offset:filled_count][: len(samples)]
        if offset <= filled_count and np.array_equal(overlap, samples[: len(overlap)]):
            waveform[offset : offset + len(samples)] = samples
            filled_count = max(filled_count, offset + len(samples))
            merged.append(audio)
        else:
            rejected.append(audio)
    segment, _ = Segment.encode(
        segment.recording, segment.sample_rate, start, waveform[:filled_count]
    )
    yield from ((audio, segment) for audio in merged)
    if rejected:
        yield from _merge_group(rejected)
