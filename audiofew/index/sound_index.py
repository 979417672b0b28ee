"""The Python API for indexing, searching and clustering recordings."""

import dataclasses
import itertools
import os
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from audiofew.audio.reader import Clip
from audiofew.detection.model import DetectionModel
from audiofew.dsp.arrays import normalize_rows
from audiofew.embedding.base import Embedder
from audiofew.embedding.combined import list_embedders
from audiofew.embedding.loading import EncoderSource
from audiofew.errors import InputError
from audiofew.index import encoders
from audiofew.index.building import IndexUpdate, Paths, update_index
from audiofew.index.clustering import Clustering, cluster_windows
from audiofew.index.hits import DEFAULT_PADDING, Hit, write_hit_clips
from audiofew.index.locators import DetectorLocator
from audiofew.index.queries import Query, add_locator, create_query, read_example
from audiofew.index.searching import SearchOptions, run_queries
from audiofew.index.store import IndexedFile, Snapshot, read_snapshot
from audiofew.index.views import get_view_limits
from audiofew.index.windows import WindowEmbedder
from audiofew.recognition.example_embedder import get_mel_config
from audiofew.recognition.examples import Example
from audiofew.recognition.excerpt_selection import select_excerpts
from audiofew.recognition.inputs import Audio, list_inputs
from audiofew.utils.slurm import SlurmConfig

__all__ = ["Hit", "SoundIndex"]


class SoundIndex:
    """The index in `directory`. Create one with `build`.

    It is thread-safe, and each call sees what has been committed so far, by any process. The
    `options` of a search are the fields of `SearchOptions`, such as `top_k` and `max_per_file`.

    Attributes:
        config: Its encoder's name, its band and its channel.
        last_update: What `build` or `update` did, including the files that were unusable.

    Raises:
        InputError: `directory` is not an index, or is damaged or of a newer format.
    """

    def __init__(self, directory: Path | str) -> None:
        self.directory = Path(os.path.abspath(Path(directory).expanduser()))
        self._snapshot = read_snapshot(self.directory)
        self._lock = threading.Lock()
        self.config = self._snapshot.config
        self.last_update = IndexUpdate()

    @classmethod
    def build(
        cls,
        paths: Paths,
        directory: Path | str,
        *,
        encoder: EncoderSource | None = None,
        commercial: bool = False,
        band: Sequence[float] | None = None,
        channel: int | None = None,
        slurm: SlurmConfig | None = None,
    ) -> Self:
        """Create or update the index of the recordings below `paths`, as `update_index` does."""
        update = update_index(
            paths,
            directory,
            encoder=encoder,
            commercial=commercial,
            band=band,
            channel=channel,
            slurm=slurm,
        )
        index = cls(directory)
        index.last_update = update
        return index

    def update(self, paths: Paths, *, slurm: SlurmConfig | None = None) -> IndexUpdate:
        """Add the new and changed recordings below `paths`, and remove the deleted ones."""
        self.last_update = update_index(paths, self.directory, slurm=slurm)
        return self.last_update

    @property
    def files(self) -> list[IndexedFile]:
        """The indexed recordings, sorted by path."""
        return sorted(self.get_snapshot().files)

    @property
    def seconds(self) -> float:
        return sum(file.seconds for file in self.get_snapshot().files)

    @cached_property
    def embedder(self) -> Embedder:
        """The embedder for the encoder's own band."""
        return encoders.load_stored_embedder(self.directory)

    @property
    def can_search_text(self) -> bool:
        return callable(getattr(self.embedder, "embed_text", None))

    def get_snapshot(self) -> Snapshot:
        """Return the latest commit, with its memory-mapped vectors."""
        with self._lock:
            self._snapshot = read_snapshot(self.directory, self._snapshot)
            if self._snapshot.config != self.config:
                raise InputError(f"{self.directory} has been replaced by another index. Reopen it.")
            return self._snapshot

    def search(
        self,
        example: Audio,
        start: float | None = None,
        end: float | None = None,
        *,
        band: Sequence[float] | None = None,
        sample_rate: int | None = None,
        **options: Any,
    ) -> list[Hit]:
        """Return the sounds that are most like one example, the best first.

        Args:
            example: A file or an array. It need not be in the index.
            start: With `end`, the seconds of the sound in `example`. That stretch is not returned.
            band: The lowest and highest frequency of the sound in Hz.
        """
        settings, inputs = SearchOptions(**options), list_inputs(example, sample_rate)
        if len(inputs) != 1:
            raise InputError(
                f"`example` must be one file, but holds {len(inputs):,}. To search with several "
                "examples, enroll a recognizer.",
                parameter="example",
            )
        excerpt = read_example(inputs[0], start, end, band, self.config.channel)
        query = create_query([excerpt], self._window_embedder, self.config.band, self.directory)
        if settings.localize:
            query = add_locator(query, excerpt, self._window_embedder, self.config.band)
        if excerpt.mark and isinstance(inputs[0].audio, Clip):
            exclude = [*settings.exclude, Hit(inputs[0].name, *excerpt.mark, score=1)]
            settings = dataclasses.replace(settings, exclude=exclude)
        return run_queries(self.get_snapshot(), [query], settings)

    def search_text(self, text: str, **options: Any) -> list[Hit]:
        """Return the windows that best match a description, if the encoder can embed text."""
        settings = SearchOptions(**options)
        if not text.strip():
            raise InputError("`text` is empty. Describe the sound.", parameter="text")
        if not self.can_search_text:
            raise InputError(
                f"{self.directory} cannot be searched by `text`, because its encoder, "
                f"{self.config.encoder}, embeds only audio. Index with the encoder clap instead.",
                parameter="text",
            )
        (vector,) = self.embedder.embed_text([text])  # type: ignore[attr-defined]
        query = Query(normalize_rows(np.asarray(vector, np.float32)), needs_exact_scan=True)
        return run_queries(self.get_snapshot(), [query], settings)

    def search_recognizer(
        self, recognizer: Any, label: str | None = None, **options: Any
    ) -> list[Hit]:
        """Return the events of a `Recognizer`'s class `label`, or of all its classes.

        Its examples select the shortlist, and its detector scores the events there.
        """
        pairs = itertools.product(list_embedders(self.embedder), recognizer.encoders)
        if not any(encoders.is_same_encoder(*pair) for pair in pairs):
            raise InputError(
                f"{self.directory} is an index of the encoder {self.config.encoder}, but the "
                "recognizer was enrolled with another. Enroll and index with the same `encoder`.",
                parameter="encoder",
            )
        model, embedder = recognizer.detection_model, recognizer.detection_embedder
        return self.search_model(model, embedder, recognizer.examples, label, **options)

    def search_model(
        self,
        model: DetectionModel,
        embedder: Embedder | None,
        examples: Sequence[Example],
        label: str | None = None,
        **options: Any,
    ) -> list[Hit]:
        """Like `search_recognizer`, for a detector, the embedder it was fitted with, and examples."""
        settings, labels = SearchOptions(**options), [member.label for member in model.classes]
        if label is not None and label not in labels:
            raise InputError(
                f"label={label} is not a class of the recognizer, which has {', '.join(labels)}.",
                parameter="label",
            )
        queries = []
        for class_model in (m for m in model.classes if label in (None, m.label)):
            members = [example for example in examples if example.label == class_model.label]
            excerpts = select_excerpts(members, get_mel_config(self.embedder))
            query = create_query(excerpts, self._window_embedder, self.config.band, self.directory)
            locator = DetectorLocator(dataclasses.replace(model, classes=[class_model]), embedder)
            queries.append(query._replace(locator=locator, label=class_model.label))
        return run_queries(self.get_snapshot(), queries, settings)

    def write_clips(
        self, hits: Sequence[Hit], directory: Path | str, padding: float = DEFAULT_PADDING
    ) -> list[Path]:
        """Write each hit as a WAV file into a new directory, with `padding` seconds on each side."""
        return write_hit_clips(hits, Path(directory).expanduser(), padding, self.config.channel)

    def cluster(self, cluster_count: int | None = None) -> Clustering:
        """Return the kinds of sound and the most unusual windows. By default the count is chosen."""
        return cluster_windows(self.get_snapshot(), cluster_count)

    def plot_clusters(self, clustering: Clustering) -> bytes:
        """Return a PNG sheet of spectrograms, with one row per cluster."""
        from audiofew.index.sheet import plot_sheet
        from audiofew.utils.plotting import render_png

        view_count = 1 + max(cluster.view for cluster in clustering.clusters)
        limits = get_view_limits(view_count, self._window_embedder.embedder.sample_rate).tolist()
        return render_png(plot_sheet, clustering, self.config.channel, limits) or b""

    @cached_property
    def _window_embedder(self) -> WindowEmbedder:
        return encoders.create_window_embedder(self.embedder, self.config)
