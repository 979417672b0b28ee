"""Decodes listed examples, each part of a recording once."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from audiofew.audio.reader import Clip, read_native_audio, to_waveform
from audiofew.dsp.spectrogram import MelConfig
from audiofew.dsp.trimming import is_silent, trim_silence
from audiofew.errors import InputError, format_list
from audiofew.recognition.examples import Example, ExampleAudio
from audiofew.recognition.excerpts import get_context_seconds
from audiofew.recognition.inputs import MAX_CLIP_SECONDS, check_sample_rate
from audiofew.recognition.listed_example import Interval, ListedExample
from audiofew.recognition.segments import Segment, group_overlapping
from audiofew.utils.concurrency import map_in_threads
from audiofew.utils.hashing import hash_json
from audiofew.utils.progress import track_progress

MAX_EXAMPLE_COUNT = 20_000
FINGERPRINT_BLOCK_COUNT, FINGERPRINT_BLOCK_BYTES = 64, 16384
DIGEST_LENGTH = 24


def read_examples(listed: Sequence[ListedExample], mel: MelConfig) -> list[Example]:
    """Read every example, or name all that are unusable. Silent background is skipped."""
    if len(listed) > MAX_EXAMPLE_COUNT:
        raise InputError(
            f"{len(listed):,} examples are more than the {MAX_EXAMPLE_COUNT:,} that can be enrolled."
        )
    groups = _group_by_segment(listed)
    group_results = map_in_threads(lambda group: _read_group(group, mel), groups)
    progress = track_progress(group_results, f"Reading {len(listed):,} examples", len(groups))
    results = [result for group_result in progress for result in group_result]
    if errors := [result for result in results if isinstance(result, InputError)]:
        messages = dict.fromkeys(map(str, errors))
        raise InputError(
            f"{len(errors):,} of {len(listed):,} examples cannot be used:{format_list(messages)}",
            parameter=sorted({name for error in errors for name in error.parameters}),
        )
    return [result for result in results if isinstance(result, Example)]


def fingerprint_file(path: Path) -> str:
    """Hash a file's size and evenly spaced blocks, which cover a file of up to 1 MiB."""
    size = path.stat().st_size
    hasher = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for offset in range(0, size, max(FINGERPRINT_BLOCK_BYTES, size // FINGERPRINT_BLOCK_COUNT)):
            file.seek(offset)
            hasher.update(file.read(FINGERPRINT_BLOCK_BYTES))
    return hasher.hexdigest()[:DIGEST_LENGTH]


def _fingerprint_array(samples: np.ndarray, sample_rate: int) -> str:
    step = max(1, samples.nbytes // (FINGERPRINT_BLOCK_COUNT * FINGERPRINT_BLOCK_BYTES))
    return _hash_samples(samples[::step], len(samples), sample_rate)


def _hash_samples(samples: np.ndarray, *properties: object) -> str:
    hasher = hashlib.sha256(repr(properties).encode())
    hasher.update(np.ascontiguousarray(samples).data)
    return hasher.hexdigest()[:DIGEST_LENGTH]


def _group_by_segment(listed: Sequence[ListedExample]) -> list[list[ListedExample]]:
    groups, by_recording = [], defaultdict(list)
    for example in listed:
        audio = example.recording.audio
        if example.interval is None:
            groups.append([example])
        else:
            identity = audio.path if isinstance(audio, Clip) else id(audio[0])
            by_recording[identity, example.channel].append(example)
    for examples in by_recording.values():
        groups += group_overlapping(examples, _get_context_interval)
    return groups


def _get_context_interval(example: ListedExample) -> Interval:
    assert example.interval is not None
    start, end = example.interval
    context = get_context_seconds(end - start) if example.is_mark else 0.0
    return max(0.0, start - context), min(example.recording_seconds, end + context)


def _read_group(group: Sequence[ListedExample], mel: MelConfig) -> list[Example | InputError]:
    try:
        segment, waveform = _read_segment(group)
    except InputError as error:
        return [error] * len(group)
    results: list[Example | InputError] = []
    for listed in group:
        audio = _locate_audio(listed, segment)
        samples = waveform[audio.start - segment.start : audio.stop - segment.start]
        if not len(samples) or is_silent(samples):
            if listed.label is not None:
                results.append(InputError(f"{listed.name}: silent"))
        elif listed.low and listed.low >= segment.sample_rate / 2:
            problem = f"it is marked from {listed.low:g} Hz, above its Nyquist frequency"
            results.append(InputError(f"{listed.name}: {problem}"))
        else:
            results.append(_create_example(listed, audio, samples, mel))
    return results


def _read_segment(group: Sequence[ListedExample]) -> tuple[Segment, np.ndarray]:
    """Decode the part of the recording that all of `group` lies in, with its context."""
    recording, channel = group[0].recording, group[0].channel
    if recording.error:
        raise InputError(recording.error)
    start, end = 0.0, None
    if group[0].interval:
        starts, ends = zip(*map(_get_context_interval, group), strict=True)
        start, end = min(starts), max(ends)
    if isinstance(recording.audio, Clip):
        path = recording.audio.path
        waveform, sample_rate = read_native_audio(Clip(path, start, end), channel, MAX_CLIP_SECONDS)
        fingerprint = fingerprint_file(path)
    else:
        samples, sample_rate = recording.audio
        selection = slice(round(start * sample_rate), end and round(end * sample_rate))
        waveform = to_waveform(samples[selection], group[0].name, channel)
        fingerprint = _fingerprint_array(samples, sample_rate)
    check_sample_rate(sample_rate, group[0].name)
    key = f"{fingerprint}/{channel or 0}"
    return Segment.encode(key, sample_rate, round(start * sample_rate), waveform)


def _locate_audio(listed: ListedExample, segment: Segment) -> ExampleAudio:
    if listed.interval is None:
        return ExampleAudio(segment, segment.start, segment.stop, segment.start, segment.stop)
    context_start, context_end = _get_context_interval(listed)
    times = *listed.interval, context_start, context_end
    start, stop, first, last = (min(round(t * segment.sample_rate), segment.stop) for t in times)
    uncertain = sorted(
        (begin, end)
        for begin, end in listed.uncertain
        if begin < context_end and end > context_start
    )
    return ExampleAudio(segment, start, stop, first, last, listed.is_mark, tuple(uncertain))


def _create_example(
    listed: ListedExample, audio: ExampleAudio, samples: np.ndarray, mel: MelConfig
) -> Example:
    sample_rate = audio.segment.sample_rate
    trimmed, _ = trim_silence(samples)
    example = Example(
        listed.name,
        listed.label,
        digest=_hash_samples(samples, sample_rate, listed.low, listed.high),
        sample_rate=sample_rate,
        seconds=len(trimmed) / sample_rate,
        audio=audio,
        low=listed.low,
        high=listed.high,
        source=listed.source,
        source_key=listed.stated_source and hash_json(listed.stated_source),
    )
    example.store_power(trimmed, mel)
    return example
