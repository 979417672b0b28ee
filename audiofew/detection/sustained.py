"""Finds steady sounds, such as a hum or an alarm, that last so long that they become the floor."""

from dataclasses import dataclass, field

import numpy as np

from audiofew.detection.embedding_view import EventEmbedder
from audiofew.detection.examples import compare_spectra
from audiofew.detection.frames import BLOCK_FRAMES, FrameStream
from audiofew.detection.model import ClassModel
from audiofew.dsp.arrays import sigmoid
from audiofew.dsp.noise_floor import MIN_POWER, average_blocks

MIN_SIMILARITY = 0.75  # of a block's spectrum to the class's, for a run to start
MAX_STEP_DB = 6  # a larger change of level between blocks ends a run
CHECK_SECONDS = 2.0  # a run is verified at this interval, and is at least this long
EMBEDDED_SECONDS = 1.0  # of each such stretch
# The score at which a stretch is as likely the class as not, and the slope of its logit.
RIDGE_MIDPOINT, RIDGE_SLOPE = 0.6, 15
SIMILARITY_MIDPOINT, SIMILARITY_SLOPE = 0.95, 60  # without an embedder
MIN_CHECK_PROBABILITY = 0.3


@dataclass
class Run:
    """Consecutive blocks at a steady level, in frames.

    Attributes:
        followed_until: The stop of its last block. It exceeds `stop` if the last check failed.
        confirmed_at: The stop of its first verified stretch.
        probability_sum: Over its `check_count` verified stretches.
        similarities: Of the blocks since the last check.
    """

    start: int
    stop: int
    checked_until: int
    followed_until: int = 0
    confirmed_at: int | None = None
    check_count: int = 0
    probability_sum: float = 0.0
    similarities: list[float] = field(default_factory=list)


class SustainedTracker:
    """Follows the level in a steady class's bands, without the noise floor."""

    def __init__(self, model: ClassModel, stream: FrameStream, embedder: EventEmbedder) -> None:
        assert model.steady_spectrum is not None
        self._model, self._stream, self._embedder = model, stream, embedder
        self._spectrum = model.steady_spectrum * stream.analyzer.is_band_present
        self._check_frames = CHECK_SECONDS / model.resolution.frame_seconds
        self._level = 0.0
        self.position = 0
        self.run: Run | None = None

    def update(self, is_final: bool) -> list[Run]:
        """Consume the stream's new power, and return the confirmed runs that have ended."""
        stop = self._stream.power.stop
        stop -= 0 if is_final else stop % BLOCK_FRAMES
        ended: list[Run] = []
        if stop > self.position:
            blocks = average_blocks(self._stream.power.get(self.position, stop), BLOCK_FRAMES)
            energies = blocks * self._model.resolution.band_widths
            similarities = compare_spectra(energies, self._spectrum)
            if self.run or similarities.max() >= MIN_SIMILARITY:
                weights = self._spectrum / (self._spectrum.sum() + MIN_POWER)
                levels = 10 * np.einsum("ib,b->i", np.log10(energies + MIN_POWER), weights)
                starts = range(self.position, stop, BLOCK_FRAMES)
                for start, level, similarity in zip(starts, levels, similarities, strict=True):
                    ended += self._add_block(
                        start, min(stop, start + BLOCK_FRAMES), level, similarity
                    )
            self.position = stop
        return ended + self._end_run() if is_final else ended

    def _add_block(self, start: int, stop: int, level: float, similarity: float) -> list[Run]:
        ended = self._end_run() if abs(level - self._level) > MAX_STEP_DB else []
        self._level = level
        if self.run is None:
            if similarity < MIN_SIMILARITY:
                return ended
            self.run = Run(start, stop, start)
        run = self.run
        run.stop = run.followed_until = stop
        run.similarities.append(similarity)
        if stop - run.checked_until < self._check_frames:
            return ended
        probability = self._check_stretch(run)
        if probability < MIN_CHECK_PROBABILITY:
            run.stop = run.checked_until
            return ended + self._end_run()
        run.checked_until, run.similarities = stop, []
        run.confirmed_at = run.confirmed_at or stop
        run.check_count += 1
        run.probability_sum += probability
        return ended

    def _check_stretch(self, run: Run) -> float:
        """Return the probability that the unchecked part of `run` is the class."""
        similarity = float(np.median(run.similarities))
        model = self._model
        if model.view is None:
            return sigmoid(np.float64(SIMILARITY_SLOPE * (similarity - SIMILARITY_MIDPOINT)))
        center = (run.checked_until + run.stop) / 2 * model.resolution.frame_seconds
        times = center + np.array([[-0.5, 0.5]]) * EMBEDDED_SECONDS
        view = model.view._replace(lead=0.0)  # the audio before the stretch is the sound itself
        ridge, _ = model.verifier.score_embeddings(self._embedder.embed_events(view, times))[0]
        return float(sigmoid(RIDGE_SLOPE * (ridge - RIDGE_MIDPOINT)))

    def _end_run(self) -> list[Run]:
        run, self.run = self.run, None
        return [run] if run and run.check_count else []
