"""Turns examples into a vector to look up, and a locator of the events."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audiofew.audio.reader import Clip, read_duration
from audiofew.detection.examples import LocatedExample, locate_example
from audiofew.detection.fitting import fit_detection_model
from audiofew.dsp.arrays import normalize_rows
from audiofew.errors import InputError
from audiofew.index.encoders import describe_band
from audiofew.index.locators import DetectorLocator, Locator, TemplateLocator
from audiofew.index.views import VIEW_RATIO
from audiofew.index.windows import WindowEmbedder
from audiofew.recognition.excerpts import Excerpt, get_context_seconds
from audiofew.recognition.inputs import AudioInput

EXAMPLE_LABEL = "example"
MAX_EXAMPLE_SECONDS = 120
END_TOLERANCE = 0.01  # seconds
MAX_AVERAGED_EXAMPLES = 20
# A detector that was fitted on clips is less reliable, so the window's cosine weighs more.
WINDOW_WEIGHT, CLIP_DETECTOR_WINDOW_WEIGHT = 0.5, 0.8
SHORT_CLIP_RATIO = 3  # a clip is short if a window holds it this many times
MIN_BAND_SHARE = 0.01  # of an example's energy, which the index's band must hold


class Query(NamedTuple):
    """What a search looks for.

    Attributes:
        vector: A unit vector, which is compared with the windows of `view`.
        locator: Without one, the hits are whole windows.
        window_weight: The weight of a window's cosine in the score of an event.
        needs_exact_scan: Whether `vector` is too unlike the windows for their binary codes.
    """

    vector: np.ndarray
    view: int = 0
    locator: Locator | None = None
    label: str = ""
    window_weight: float = 1.0
    needs_exact_scan: bool = False


def read_example(
    example: AudioInput,
    start: float | None,
    end: float | None,
    band: Sequence[float] | None,
    channel: int | None,
) -> Excerpt:
    """Return the whole of `example`, or its stretch from `start` to `end` with the context."""
    if isinstance(example.audio, Clip):
        seconds = read_duration(example.audio.path)
    else:
        seconds = len(example.audio[0]) / example.audio[1]
    first, last = start or 0.0, seconds if end is None else end
    is_mark = start is not None or end is not None
    if is_mark and not (0 <= first < min(last, seconds) and last <= seconds + END_TOLERANCE):
        raise InputError(
            f"start={first:g} and end={last:g} are invalid: they must rise, and lie within the "
            f"{seconds:.3f} s of {example.name}.",
            parameter=["start", "end"],
        )
    if last - first > MAX_EXAMPLE_SECONDS:
        raise InputError(
            f"{example.name}: an example may last {MAX_EXAMPLE_SECONDS} s, but this one lasts "
            f"{last - first:,.0f} s. Select one sound with `start` and `end`.",
            parameter=["start", "end"],
        )
    last, context = min(last, seconds), get_context_seconds(last - first)
    offset, stop = max(0, first - context), min(seconds, last + context)
    if is_mark and isinstance(example.audio, Clip):
        clip = Clip(example.audio.path, offset, stop)
        waveform, rate = example._replace(audio=clip).read(channel)
    else:
        waveform, rate = example.read(channel)
        waveform = waveform[round(offset * rate) : round(stop * rate)]
    marked = waveform[int((first - offset) * rate) : math.ceil((last - offset) * rate)]
    if not len(marked) or not np.ptp(marked):
        raise InputError(f"{example.name}: the example is silent.")
    if band and not 0 <= band[0] < min(band[1], rate / 2):
        raise InputError(
            f"band=({band[0]:g}, {band[1]:g}) is invalid: the lower bound must be below the upper "
            f"bound, and below {rate / 2:,.0f} Hz, the example's Nyquist frequency.",
            parameter="band",
        )
    bounds = (float(band[0]), min(float(band[1]), rate / 2)) if band else None
    mark = (first, last) if is_mark else None
    return Excerpt(EXAMPLE_LABEL, waveform, rate, offset, mark, bounds, example.name)


def create_query(
    excerpts: Sequence[Excerpt],
    embedder: WindowEmbedder,
    band: tuple[float, float] | None,
    directory: Path,
) -> Query:
    """Return the mean vector of one class's `excerpts` in the view that most of them are in.

    Raises:
        InputError: Their sound lies outside `band`, the band of the index in `directory`.
    """
    step = math.ceil(len(excerpts) / MAX_AVERAGED_EXAMPLES)
    examples = [locate_example(excerpt, None) for excerpt in excerpts[::step]]
    if band:
        _check_band(examples, band, directory)
    views = [_choose_view(example, embedder) for example in examples]
    ((view, _),) = Counter(views).most_common(1)
    members = [example for example, other in zip(examples, views, strict=True) if other == view]
    vectors = [_embed_example(example, embedder, view) for example in members]
    weight = WINDOW_WEIGHT if any(e.mark for e in excerpts) else CLIP_DETECTOR_WINDOW_WEIGHT
    return Query(normalize_rows(np.sum(vectors, axis=0)), view, window_weight=weight)


def add_locator(
    query: Query, excerpt: Excerpt, embedder: WindowEmbedder, band: tuple[float, float] | None
) -> Query:
    """Return the query of one example with the locator that suits it."""
    if _is_short_clip(excerpt, embedder, query.view):
        locator = TemplateLocator(excerpt, band or excerpt.band)
        return query._replace(locator=locator, window_weight=WINDOW_WEIGHT)
    # With an embedder the detector takes four times as long, and adds little to the index's cosine.
    return query._replace(locator=DetectorLocator(fit_detection_model([excerpt], None, band), None))


def _get_window_size(excerpt: Excerpt, embedder: WindowEmbedder, view: int) -> int:
    return round(2 * embedder.hop_seconds / VIEW_RATIO**view * excerpt.sample_rate)


def _is_short_clip(excerpt: Excerpt, embedder: WindowEmbedder, view: int) -> bool:
    max_size = _get_window_size(excerpt, embedder, view) / SHORT_CLIP_RATIO
    return not excerpt.mark and len(excerpt.waveform) < max_size


def _check_band(
    examples: Sequence[LocatedExample], band: tuple[float, float], directory: Path
) -> None:
    shares = [e.energies[(e.frequencies >= band[0]) & (e.frequencies <= band[1])] for e in examples]
    if np.median([share.sum() for share in shares]) < MIN_BAND_SHARE:
        frequency = np.median([example.get_frequency_quantile(0.5) for example in examples])
        raise InputError(
            f"{directory} is an index of {describe_band(band)}, but the sound to search for is "
            f"near {frequency:,.0f} Hz. Search an index of that band, or of all frequencies."
        )


def _choose_view(example: LocatedExample, embedder: WindowEmbedder) -> int:
    excerpt = example.excerpt
    if excerpt.band:
        return embedder.get_frequency_view(example.get_frequency_quantile(0.3), excerpt.sample_rate)
    return embedder.choose_view(excerpt.waveform, excerpt.sample_rate, example.start, example.end)


def _embed_example(example: LocatedExample, embedder: WindowEmbedder, view: int) -> np.ndarray:
    """Average the event alone, and in a whole window, which is what the index holds."""
    waveform, rate = example.excerpt.waveform, example.excerpt.sample_rate
    window_size = _get_window_size(example.excerpt, embedder, view)
    first = min(round(example.start * rate), len(waveform) - 1)
    stop = max(first + 1, round(example.end * rate))
    spans = [waveform[first:stop]]
    if _is_short_clip(example.excerpt, embedder, view):  # repeat it, without and with pauses
        for pause_size in (0, (SHORT_CLIP_RATIO - 1) * len(waveform)):
            spans.append(
                np.resize(np.pad(waveform - waveform.mean(), (0, pause_size)), window_size)
            )
    elif (padding := (window_size - (stop - first)) // 2) > 0:
        spans.append(waveform[max(0, first - padding) : stop + padding])
    vectors = [normalize_rows(embedder.embed_span(span, rate, view).sum(axis=0)) for span in spans]
    return normalize_rows(np.sum(vectors, axis=0))
