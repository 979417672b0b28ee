"""Decodes the excerpts that a detector is fitted on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from audiofew.dsp.spectrogram import MelConfig
from audiofew.recognition.examples import Example
from audiofew.recognition.excerpts import Excerpt
from audiofew.recognition.segments import Segment
from audiofew.utils.concurrency import map_in_threads

# Limits on whole clips, which bound the memory of fitting. Every annotated mark is used.
MAX_CLIPS_PER_CLASS, MAX_BACKGROUND_CLIPS, MAX_CLIP_SECONDS = 100, 300, 60


def select_excerpts(examples: Sequence[Example], mel: MelConfig) -> list[Excerpt]:
    """Return the excerpts of `examples` in their order. Overlapping ones share their samples."""
    selected, clip_counts = [], Counter[str | None]()
    for example in examples:
        is_mark = example.audio is not None and example.audio.is_mark
        clip_counts[example.label] += not is_mark
        max_count = MAX_BACKGROUND_CLIPS if example.label is None else MAX_CLIPS_PER_CLASS
        if is_mark or clip_counts[example.label] <= max_count:
            selected.append(example)
    segments = list({e.audio.segment for e in selected if e.audio and e.audio.is_mark})
    decoded = map_in_threads(lambda segment: segment.decode(segment.start, segment.stop), segments)
    waveforms = dict(zip(segments, decoded, strict=True))
    return list(map_in_threads(lambda example: _create_excerpt(example, waveforms, mel), selected))


def _create_excerpt(
    example: Example, segment_waveforms: dict[Segment, np.ndarray], mel: MelConfig
) -> Excerpt:
    audio, sample_rate = example.audio, example.sample_rate
    if audio and audio.is_mark:
        start, mark = audio.context_start, (audio.start / sample_rate, audio.stop / sample_rate)
        selection = slice(start - audio.segment.start, audio.context_stop - audio.segment.start)
        waveform = segment_waveforms[audio.segment][selection]
    else:
        waveform, skipped_count = _crop_around_peak(example.get_waveform(mel), sample_rate)
        start, mark = skipped_count + (audio.start if audio else 0), None
    waveform.flags.writeable = False
    has_bounds = example.low or example.high
    return Excerpt(
        example.label,
        waveform,
        sample_rate,
        offset=start / sample_rate,
        mark=mark,
        band=(example.low or 0.0, example.high or sample_rate / 2) if has_bounds else None,
        recording=audio.segment.recording if audio else example.digest,
        uncertain=audio.uncertain if audio else (),
    )


def _crop_around_peak(waveform: np.ndarray, sample_rate: int) -> tuple[np.ndarray, int]:
    """Return at most `MAX_CLIP_SECONDS` of `waveform`, and the index at which they start."""
    max_count = MAX_CLIP_SECONDS * sample_rate
    if len(waveform) <= max_count:
        return waveform, 0
    start = int(np.clip(np.abs(waveform).argmax() - max_count // 2, 0, len(waveform) - max_count))
    return waveform[start : start + max_count].copy(), start
